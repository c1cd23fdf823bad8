# The base is ko's own default, which is static and has no shell. KO_DEFAULTBASEIMAGE names another.
builds:
  - id: poolwright
    main: ./cmd/poolwright
    ldflags: ["-s -w -X main.version={{ .Env.VERSION }}"]
