openapi: 3.0.3
info:
  title: zester-api
  description: The routes of Salt's rest_cherrypy. Bodies may also be forms or YAML, and answers YAML.
  version: "1"
security:
  - token: []
  - cookie: []
paths:
  /:
    get:
      summary: Name the clients
      security: []
      responses:
        "200": {$ref: "#/components/responses/Data"}
    post:
      summary: Run jobs and runners
      requestBody: {$ref: "#/components/requestBodies/Lowstate"}
      responses:
        "200": {$ref: "#/components/responses/Returns"}
        default: {$ref: "#/components/responses/Refusal"}
  /run:
    post:
      summary: The same, with a token or a password in each mapping
      security: []
      requestBody: {$ref: "#/components/requestBodies/Lowstate"}
      responses:
        "200": {$ref: "#/components/responses/Returns"}
        default: {$ref: "#/components/responses/Refusal"}
  /login:
    get:
      summary: Ask for a login
      security: []
      responses:
        "200": {$ref: "#/components/responses/Data"}
    post:
      summary: Log in, and get a token with its user, times and rights
      security: []
      requestBody: {$ref: "#/components/requestBodies/Login"}
      responses:
        "200": {$ref: "#/components/responses/Returns"}
        default: {$ref: "#/components/responses/Refusal"}
  /logout:
    post:
      summary: End the token
      responses:
        "200": {$ref: "#/components/responses/Data"}
        default: {$ref: "#/components/responses/Refusal"}
  /token:
    post:
      summary: Get a token and no cookie
      security: []
      requestBody: {$ref: "#/components/requestBodies/Login"}
      responses:
        "200":
          description: A token for each login
          content:
            application/json:
              schema: {type: array, items: {type: object}}
        default: {$ref: "#/components/responses/Refusal"}
  /minions:
    get:
      summary: Ask every minion for its grains
      responses:
        "200": {$ref: "#/components/responses/Returns"}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      summary: Start jobs, and get their ids
      requestBody: {$ref: "#/components/requestBodies/Lowstate"}
      responses:
        "202": {$ref: "#/components/responses/Returns"}
        default: {$ref: "#/components/responses/Refusal"}
  /minions/{id}:
    get:
      summary: Ask the minions that match for their grains
      parameters: [{$ref: "#/components/parameters/Id"}]
      responses:
        "200": {$ref: "#/components/responses/Returns"}
        default: {$ref: "#/components/responses/Refusal"}
  /jobs:
    get:
      summary: List the job cache
      responses:
        "200": {$ref: "#/components/responses/Returns"}
        default: {$ref: "#/components/responses/Refusal"}
  /jobs/{id}:
    get:
      summary: One job under `info`, with its returns
      parameters: [{$ref: "#/components/parameters/Id"}]
      responses:
        "200": {$ref: "#/components/responses/Returns"}
        default: {$ref: "#/components/responses/Refusal"}
  /keys:
    get:
      summary: List the keys by state
      responses:
        "200": {$ref: "#/components/responses/Data"}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      summary: Make and accept a key pair for the minion `mid`
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - {$ref: "#/components/schemas/Password"}
                - {type: object, required: [mid], properties: {mid: {type: string}, force: {type: boolean}}}
      responses:
        "200":
          description: minion.pub and minion.pem
          content:
            application/x-tar:
              schema: {type: string, format: binary}
        default: {$ref: "#/components/responses/Refusal"}
  /keys/{id}:
    get:
      summary: The fingerprints of the keys that match
      parameters: [{$ref: "#/components/parameters/Id"}]
      responses:
        "200": {$ref: "#/components/responses/Data"}
        default: {$ref: "#/components/responses/Refusal"}
  /events:
    get:
      summary: The master's events, until the token ends
      responses:
        "200":
          description: Server-sent events, each a JSON object with `tag` and `data`
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Refusal"}
  /hook/{id}:
    post:
      summary: Fire the event salt/netapi/hook/ID, with the request's `body`, `post` and `headers`
      parameters: [{$ref: "#/components/parameters/Id"}]
      requestBody:
        content:
          application/json:
            schema: {}
      responses:
        "200": {$ref: "#/components/responses/Data"}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: apiKey, in: header, name: X-Auth-Token}
    cookie: {type: apiKey, in: cookie, name: session_id}
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
  schemas:
    Password:
      type: object
      required: [eauth, username, password]
      properties:
        eauth: {type: string}
        username: {type: string}
        password: {type: string, format: password}
        token_expire: {type: integer}
    Chunk:
      type: object
      description: For a runner or a wheel function, any further field is a keyword argument.
      required: [fun]
      properties:
        client:
          type: string
          enum: [local, local_async, local_batch, local_subset, runner, runner_async, wheel, wheel_async]
        fun: {description: "The function, or for minions a list of them"}
        arg: {type: array, items: {}}
        kwarg: {type: object}
        tgt: {description: "The target: text, or a list of ids"}
        tgt_type: {type: string, default: glob}
        timeout: {type: number}
        full_return: {type: boolean}
        batch: {description: "For local_batch: a number, or a percentage"}
        subset: {type: integer}
        metadata: {type: object}
        rollout: {type: string, description: "Waves such as 1,10%,100%. The answer is then `jid`, and unless the client is local_async, `rollout` and `returns`"}
        verify: {type: string, description: With rollout, the SLS files that check each changed host}
        soak: {type: number, description: With rollout, the seconds between a wave and its check}
  requestBodies:
    Login:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Password"}
    Lowstate:
      required: true
      content:
        application/json:
          schema:
            oneOf:
              - {$ref: "#/components/schemas/Chunk"}
              - {type: array, items: {$ref: "#/components/schemas/Chunk"}}
  responses:
    Data:
      description: The answer
      content:
        application/json:
          schema: {type: object}
    Returns:
      description: An entry for each mapping of the request
      content:
        application/json:
          schema: {type: object, required: [return], properties: {return: {type: array, items: {}}}}
    Refusal:
      description: >-
        400 a mistake in the request, 401 no login or no right, 403 an address that is not allowed, 404 no such job,
        406 an unknown content type, 409 the id has a key, 413 too large, 429 too many failed logins, webhooks or runners,
        503 the master is down or the API is full, 504 a runner that has not returned yet
      content:
        application/json:
          schema: {type: object, required: [status, return], properties: {status: {type: integer}, return: {type: string}}}
