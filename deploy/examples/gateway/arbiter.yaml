workflows:
  refunds:
    floor: {max_faults: 1}
    gateway:
      upstream: https://api.openai.com/v1
      tools:
        get_order: {read: true, vouches: [order_id]}
        refund: {targets: [order_id, account], prose: [reason]}
