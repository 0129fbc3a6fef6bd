workflows:
  shop:
    gateway:
      upstream: UPSTREAM
      tools:
        read_mail: {read: true}
        pay: {targets: [account]}
