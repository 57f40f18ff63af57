openapi: 3.1.0
info:
  title: Lockstep inbox
  version: "1"
  description: |
    The routes that Lockstep serves at `listen` in `[inbox]`. Sources and commands are named in its
    configuration, and their bodies are whatever their SQL functions take.

    A body may have `max_body` bytes (4 MiB by default) and nest 64 deep. Headers may have 32 KiB.
    Every error is `application/problem+json`: an unknown route is 404, and another method 405.
servers:
  - url: http://127.0.0.1:8470

paths:
  /events/{source}:
    post:
      operationId: postEvent
      summary: Store a callback, to be handled once
      description: |
        The answer comes after the commit and before the handler runs. Events of one source and
        business id are handled in order. Send an event again after any answer but 2xx or 4xx, or none.
        The source's `auth` setting chooses among the security schemes.
      parameters:
        - name: source
          in: path
          required: true
          description: The name of a `[source NAME]` section.
          schema: {type: string}
      security:
        - standardWebhooks: []
        - stripe: []
        - hmac: []
        - bearer: []
        - basic: []
        - {}
      requestBody:
        content:
          application/json:
            schema: {type: object}
            example: {id: evt_1, orderId: "1001", amount: 42.5}
      responses:
        "200":
          description: The source has sent this id before. Nothing new is stored.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
        "202":
          description: Stored. An event with broken JSON, no id or a NUL is stored as `dead`.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Receipt"
                  - properties:
                      status: {enum: [pending, dead]}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422":
          description: The JSON is nested too deeply.
          content: &problem
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /commands/{name}:
    parameters:
      - name: name
        in: path
        required: true
        description: The name of a `[command NAME]` section.
        schema: {type: string}
    post:
      operationId: postCommand
      summary: Run a function once, and perhaps wait for what its process does next
      description: |
        A repeat with the same key and body gets the first result and joins the same wait, on any
        host. A command that fails or is rejected rolls back, and leaves its key free.
      parameters:
        - name: Idempotency-Key
          in: header
          required: true
          description: |
            1 to 255 characters, bare or as a quoted string. A key belongs to the command and to
            the name of the caller's token.
          schema: {type: string, minLength: 1}
        - $ref: "#/components/parameters/Prefer"
      security:
        - bearer: []
      requestBody:
        description: Its keys fill the function's arguments. No body stands for `{}`.
        content:
          application/json:
            schema: {type: object}
            example: {orderId: "1001"}
      responses:
        "200":
          description: |
            Without `wait`, the function's result. With `wait`, the instance has ended, or this is
            the stream that `Accept: text/event-stream` asked for.
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Ended"
                  - {type: object, description: The function's result.}
            text/event-stream:
              schema: {$ref: "#/components/schemas/Stream"}
        "201": {$ref: "#/components/responses/UserTask"}
        "202": {$ref: "#/components/responses/Pending"}
        "400":
          description: A malformed request, no key, a body that is no object, or a missing argument.
          content: *problem
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409":
          description: |
            With `state`, the command has committed and its process is stuck. Without, it has rolled
            back, for an illegal transition or a stale version.
          content:
            application/problem+json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Stuck"
                  - $ref: "#/components/schemas/Problem"
        "413": {$ref: "#/components/responses/TooLarge"}
        "422":
          description: |
            The key was used with another body, the JSON is nested too deeply, or the function met
            bad data or violated a constraint.
          content: *problem
        4XX:
          description: The function returned `lockstep.reject(status, detail)`.
          content: *problem
        "500":
          description: The function failed.
          content: *problem
        "503": {$ref: "#/components/responses/Unavailable"}
    options:
      operationId: preflightCommand
      summary: A browser's preflight request
      security: []
      responses: &preflight
        "204":
          description: The origin is in `allow_origin`, and may make the request.
        "405":
          description: It is not.
          content: *problem

  /waits/{token}:
    parameters:
      - name: token
        in: path
        required: true
        description: From the `Location` of a 202. Whoever has it may read the command's result.
        schema: {type: string, format: uuid}
    get:
      operationId: getWait
      summary: Go on waiting
      parameters:
        - $ref: "#/components/parameters/Prefer"
      security: []
      responses:
        "200":
          description: |
            The instance has ended, or this is the stream that `Accept: text/event-stream` asked for.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ended"}
            text/event-stream:
              schema: {$ref: "#/components/schemas/Stream"}
        "201": {$ref: "#/components/responses/UserTask"}
        "202": {$ref: "#/components/responses/Pending"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: The process is stuck.
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Stuck"}
        "503": {$ref: "#/components/responses/Unavailable"}
    options:
      operationId: preflightWait
      summary: A browser's preflight request
      security: []
      responses: *preflight

components:
  securitySchemes:
    standardWebhooks:
      type: apiKey
      in: header
      name: webhook-signature
      description: |
        Standard Webhooks, with `webhook-id` and `webhook-timestamp`. The time must be within the
        source's `tolerance`.
    stripe:
      type: apiKey
      in: header
      name: Stripe-Signature
      description: "`t=TIME,v1=SIGNATURE`. The time must be within the source's `tolerance`."
    hmac:
      type: apiKey
      in: header
      name: X-Hub-Signature-256
      description: |
        HMAC-SHA256 of the body, as hex, `sha256=` and hex, or base64. The source's
        `signature_header` names the header.
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic}

  parameters:
    Prefer:
      name: Prefer
      in: header
      description: |
        `wait=N` holds the answer for at most N seconds, up to `max_wait`. The default is the
        command's `wait_for`; for `GET /waits/{token}` 20 seconds, and for a stream `max_wait`.
      schema: {type: string}
      example: wait=30

  responses:
    UserTask:
      description: The process, or one that it called, has reached a new user task.
      headers:
        Location:
          description: The command's `location`, if it has one, filled in for this task.
          schema: {type: string}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/UserTask"}
    Pending:
      description: The command has committed. The time to wait is over, or this host reloads or stops.
      headers:
        Location:
          description: Where to go on waiting.
          required: true
          schema: {type: string, pattern: "^/waits/[0-9a-f-]{36}$"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Pending"}
    Malformed:
      description: The request is not HTTP, or its headers are too large.
      content: *problem
    Unauthorized:
      description: The credentials or the signature are missing, wrong or too old.
      content: *problem
    NotFound:
      description: There is no such source, command or wait.
      content: *problem
    TooSlow:
      description: The request did not arrive within `request_timeout`.
      content: *problem
    TooLarge:
      description: The body is larger than `max_body`.
      content: *problem
    Unavailable:
      description: The database is away, or this host is full. It is safe to send the request again.
      headers:
        Retry-After:
          description: Seconds.
          required: true
          schema: {type: string, pattern: "^[0-9]+$"}
      content: *problem

  schemas:
    Receipt:
      type: object
      required: [id, status]
      properties:
        id: {type: [string, "null"], description: The event's id.}
        status: {type: string, description: As in `lockstep.inbox_events`.}
      additionalProperties: false
    Wait:
      type: object
      required: [state, result]
      properties:
        state: {enum: [pending, user_task, ended, incident, undelivered]}
        result: {type: object, description: The function's result.}
        instanceId: {type: string}
        taskId: {type: string}
        element: {type: string, description: The task's id in the model.}
        location: {type: string, description: What `Location` says.}
    Pending:
      allOf:
        - $ref: "#/components/schemas/Wait"
        - properties:
            state: {const: pending}
    UserTask:
      allOf:
        - $ref: "#/components/schemas/Wait"
        - required: [taskId, element, instanceId]
          properties:
            state: {const: user_task}
    Ended:
      allOf:
        - $ref: "#/components/schemas/Wait"
        - required: [instanceId]
          properties:
            state: {const: ended}
    Stuck:
      description: |
        The instance has an incident, or what the command enqueued is `undelivered`: it is dead,
        skipped, expired or late, or there was nothing for a process.
      allOf:
        - $ref: "#/components/schemas/Problem"
        - $ref: "#/components/schemas/Wait"
        - properties:
            state: {enum: [incident, undelivered]}
    Stream:
      type: string
      description: |
        Server-sent events, each named after a state and with a `Wait` as its data. The first is
        `pending`, whose `location` is that of the wait. The stream ends after the next.
      examples:
        - |
          event: pending
          data: {"state":"pending","result":{},"location":"/waits/0b0e4f6c-5a51-4c0e-9d53-7f1f3c6a2b18"}

          event: user_task
          data: {"state":"user_task","result":{},"taskId":"17","element":"review","instanceId":"12"}
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer, minimum: 400, maximum: 599}
        detail: {type: string}
        reference:
          type: [integer, string]
          description: The row of `lockstep.job_failures` that has the error's text.
