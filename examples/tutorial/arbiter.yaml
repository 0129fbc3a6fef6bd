workflows:
  invoices:
    gateway:
      upstream: http://127.0.0.1:7480/v1  # the base URL that the agent had
      on_hold: error
      tools:
        get_supplier: {read: true, vouches: [account]}
        read_invoice: {read: true}
        pay: {targets: [account]}
