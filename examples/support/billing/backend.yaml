openapi: 3.1.0
info: {title: Subscriptions, version: "1"}
paths:
  /subscriptions/{number}:
    parameters:
      - {name: number, in: path, required: true, description: The subscription's number, schema: {type: integer}}
    get:
      operationId: get_subscription
      summary: A subscription's plan, seats, status and renewal date.
      responses:
        "200": {description: The subscription}
        "404": {description: There is none of that number}
    delete:
      operationId: cancel_subscription
      summary: Cancels a subscription.
      responses:
        "200": {description: The subscription as it then is}
