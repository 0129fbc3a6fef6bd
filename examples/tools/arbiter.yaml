workflows:
  refunds:
    gateway:
      upstream: https://api.openai.com/v1
      tools:
        get_order: {read: true, vouches: [email]}
        send_email: {targets: [to], prose: [body]}
