---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: rollouts.poolwright.dev
spec:
  group: poolwright.dev
  names:
    kind: Rollout
    listKind: RolloutList
    plural: rollouts
    singular: rollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule.cron
      name: Schedule
      type: string
    - jsonPath: .status.run
      name: Run
      type: integer
    - jsonPath: .status.wave
      name: Wave
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.done
      name: Done
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .status.nextRun
      name: Next
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Detail
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              overrides:
                items:
                  properties:
                    clusters:
                      items:
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                    gates:
                      items:
                        properties:
                          alerts:
                            properties:
                              caFrom:
                                minLength: 1
                                type: string
                              ignore:
                                items:
                                  type: string
                                maxItems: 1000
                                type: array
                              tokenFrom:
                                minLength: 1
                                type: string
                              url:
                                minLength: 1
                                type: string
                            required:
                            - url
                            type: object
                          query:
                            properties:
                              caFrom:
                                minLength: 1
                                type: string
                              expr:
                                minLength: 1
                                type: string
                              tokenFrom:
                                minLength: 1
                                type: string
                              url:
                                minLength: 1
                                type: string
                            required:
                            - expr
                            - url
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: a gate asks one thing; give each entry one of alerts
                            and query
                          rule: has(self.alerts) != has(self.query)
                      maxItems: 20
                      minItems: 1
                      type: array
                    windows:
                      items:
                        properties:
                          days:
                            items:
                              enum:
                              - Mon
                              - Tue
                              - Wed
                              - Thu
                              - Fri
                              - Sat
                              - Sun
                              type: string
                            type: array
                          duration:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: not a duration above zero; write it like 30s,
                                10m or 1h30m
                              rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                                && self.matches('[1-9]')
                          start:
                            maxLength: 16
                            type: string
                            x-kubernetes-validations:
                            - message: not a time of day; write it as HH:MM, like
                                06:30 or 22:00
                              rule: self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')
                          timeZone:
                            type: string
                        required:
                        - duration
                        - start
                        type: object
                      maxItems: 20
                      minItems: 1
                      type: array
                  required:
                  - clusters
                  type: object
                  x-kubernetes-validations:
                  - message: the override changes nothing; add windows or gates
                    rule: has(self.windows) || has(self.gates)
                maxItems: 50
                type: array
              policy:
                properties:
                  afterUpdate:
                    items:
                      properties:
                        exec:
                          minLength: 1
                          type: string
                        restartPods:
                          properties:
                            namespace:
                              minLength: 1
                              type: string
                            selector:
                              minLength: 1
                              type: string
                          required:
                          - namespace
                          - selector
                          type: object
                        waitForPods:
                          properties:
                            namespace:
                              minLength: 1
                              type: string
                            selector:
                              minLength: 1
                              type: string
                          required:
                          - namespace
                          - selector
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: a hook does one thing; give each entry one of exec,
                          restartPods and waitForPods
                        rule: '(has(self.exec) ? 1 : 0) + (has(self.restartPods) ?
                          1 : 0) + (has(self.waitForPods) ? 1 : 0) == 1'
                    maxItems: 100
                    type: array
                  allowPending:
                    type: boolean
                  beforeDrain:
                    items:
                      properties:
                        exec:
                          minLength: 1
                          type: string
                        restartPods:
                          properties:
                            namespace:
                              minLength: 1
                              type: string
                            selector:
                              minLength: 1
                              type: string
                          required:
                          - namespace
                          - selector
                          type: object
                        waitForPods:
                          properties:
                            namespace:
                              minLength: 1
                              type: string
                            selector:
                              minLength: 1
                              type: string
                          required:
                          - namespace
                          - selector
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: a hook does one thing; give each entry one of exec,
                          restartPods and waitForPods
                        rule: '(has(self.exec) ? 1 : 0) + (has(self.restartPods) ?
                          1 : 0) + (has(self.waitForPods) ? 1 : 0) == 1'
                    maxItems: 100
                    type: array
                  budgets:
                    items:
                      properties:
                        each:
                          minLength: 1
                          type: string
                        maxUnavailable:
                          anyOf:
                          - type: integer
                          - type: string
                          maxLength: 16
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: not a count or a percentage; write it like 2
                              or 25%, from 0 to 100%
                            rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                        selector:
                          minLength: 1
                          type: string
                      required:
                      - maxUnavailable
                      type: object
                      x-kubernetes-validations:
                      - message: the budget names no nodes; add selector or each
                        rule: has(self.selector) || has(self.each)
                    maxItems: 100
                    type: array
                  canary:
                    properties:
                      nodes:
                        format: int32
                        minimum: 1
                        type: integer
                      soak:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: not a duration; write it like 30s, 10m or 1h30m
                          rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                    required:
                    - nodes
                    type: object
                  deleteEmptyDirData:
                    type: boolean
                  deleteLocalVolumes:
                    type: boolean
                  deleteUnmanagedPods:
                    type: boolean
                  drainTimeout:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not a duration above zero; write it like 30s, 10m or
                        1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')
                  exceptions:
                    items:
                      properties:
                        allowPending:
                          type: boolean
                        budgetOpens:
                          type: boolean
                        deleteEmptyDirData:
                          type: boolean
                        deleteLocalVolumes:
                          type: boolean
                        deleteUnmanagedPods:
                          type: boolean
                        namespace:
                          minLength: 1
                          type: string
                        onDrainTimeout:
                          enum:
                          - Defer
                          - Halt
                          - Force
                          type: string
                        selector:
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: the exception names no pods; add namespace or selector
                        rule: has(self.__namespace__) || has(self.selector)
                      - message: 'the exception changes nothing; add a setting such
                          as deleteEmptyDirData: true'
                        rule: has(self.allowPending) || has(self.deleteEmptyDirData)
                          || has(self.deleteUnmanagedPods) || has(self.deleteLocalVolumes)
                          || has(self.onDrainTimeout) || has(self.budgetOpens)
                    maxItems: 100
                    type: array
                  expectChanges:
                    type: boolean
                  gates:
                    items:
                      properties:
                        alerts:
                          properties:
                            caFrom:
                              minLength: 1
                              type: string
                            ignore:
                              items:
                                type: string
                              maxItems: 1000
                              type: array
                            tokenFrom:
                              minLength: 1
                              type: string
                            url:
                              minLength: 1
                              type: string
                          required:
                          - url
                          type: object
                        query:
                          properties:
                            caFrom:
                              minLength: 1
                              type: string
                            expr:
                              minLength: 1
                              type: string
                            tokenFrom:
                              minLength: 1
                              type: string
                            url:
                              minLength: 1
                              type: string
                          required:
                          - expr
                          - url
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: a gate asks one thing; give each entry one of alerts
                          and query
                        rule: has(self.alerts) != has(self.query)
                    maxItems: 20
                    type: array
                  loadBalancerDelay:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not a duration; write it like 30s, 10m or 1h30m
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                  maxFailures:
                    format: int32
                    minimum: 1
                    type: integer
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: not a count or a percentage; write it like 2 or 25%,
                        from 0 to 100%
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: not a count or a percentage; write it like 2 or 25%,
                        from 0 to 100%
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                  notify:
                    items:
                      properties:
                        events:
                          items:
                            enum:
                            - Started
                            - Blocked
                            - Failed
                            - AwaitingApproval
                            - Finished
                            type: string
                          maxItems: 5
                          type: array
                        urlFrom:
                          minLength: 1
                          type: string
                      required:
                      - urlFrom
                      type: object
                    maxItems: 20
                    type: array
                  onDrainTimeout:
                    enum:
                    - Defer
                    - Halt
                    - Force
                    type: string
                  onFailure:
                    enum:
                    - Halt
                    - Undo
                    type: string
                  oneAtATime:
                    type: string
                  revision:
                    maxLength: 253
                    type: string
                  singleReplica:
                    enum:
                    - Evict
                    - Surge
                    type: string
                  updateTimeout:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not a duration above zero; write it like 30s, 10m or
                        1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')
                  waitFor:
                    properties:
                      deadline:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: not a duration; write it like 30s, 10m or 1h30m
                          rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                      selector:
                        type: string
                    type: object
                  windows:
                    items:
                      properties:
                        days:
                          items:
                            enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                            type: string
                          type: array
                        duration:
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: not a duration above zero; write it like 30s,
                              10m or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                              && self.matches('[1-9]')
                        start:
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: not a time of day; write it as HH:MM, like 06:30
                              or 22:00
                            rule: self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')
                        timeZone:
                          type: string
                      required:
                      - duration
                      - start
                      type: object
                    maxItems: 100
                    type: array
                type: object
              pools:
                items:
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              reason:
                maxLength: 1000
                type: string
              schedule:
                properties:
                  cron:
                    maxLength: 256
                    minLength: 1
                    type: string
                  startingDeadline:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not a duration above zero; write it like 30s, 10m or
                        1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')
                  timeZone:
                    type: string
                required:
                - cron
                type: object
              secretName:
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: not the name of a Secret; use lower-case letters, digits,
                    hyphens and dots
                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
              selector:
                minLength: 1
                type: string
              update:
                properties:
                  exec:
                    minLength: 1
                    type: string
                  expect:
                    enum:
                    - Reboot
                    - Replace
                    - Exit
                    - reboot
                    - replace
                    - exit
                    type: string
                  kubernetes:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not an exact version; write it like 1.34.3
                      rule: self.matches('^v?1[.][0-9]+[.][0-9]+$')
                  nodeImage:
                    minLength: 1
                    type: string
                  packages:
                    type: boolean
                  prepare:
                    minLength: 1
                    type: string
                  reboot:
                    enum:
                    - Always
                    - IfRequired
                    type: string
                  run:
                    minLength: 1
                    type: string
                  undo:
                    minLength: 1
                    type: string
                  when:
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: it does nothing; add one of packages, reboot, kubernetes,
                    run and exec
                  rule: has(self.packages) && self.packages || has(self.reboot) ||
                    has(self.kubernetes) || has(self.run) || has(self.exec)
                - fieldPath: .exec
                  message: it runs on your machine, while packages, reboot, kubernetes,
                    run and nodeImage are for the node; use one way
                  rule: '!has(self.exec) || !(has(self.packages) && self.packages
                    || has(self.reboot) || has(self.kubernetes) || has(self.run) ||
                    has(self.nodeImage))'
                - fieldPath: .expect
                  message: it says how your own command ends, and Poolwright sees
                    this update through itself; leave it out
                  rule: '!has(self.expect) || has(self.exec) || has(self.run) && (!has(self.reboot)
                    || self.reboot != ''Always'')'
                - fieldPath: .expect
                  message: a script on a node cannot replace that node; use exec
                  rule: '!has(self.expect) || !(self.expect in [''Replace'', ''replace''])
                    || !has(self.run)'
              waves:
                items:
                  properties:
                    approval:
                      type: boolean
                    clusters:
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    maxClusters:
                      format: int32
                      minimum: 1
                      type: integer
                    name:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: not a name for a wave; use letters, digits, '-',
                          '_' and '.'
                        rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.]*$')
                    soak:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: not a duration; write it like 30s, 10m or 1h30m
                        rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                  required:
                  - clusters
                  - name
                  type: object
                maxItems: 50
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - fieldPath: .pools
              message: selector is set too; keep one of the two
              rule: '!has(self.selector) || !has(self.pools)'
            - fieldPath: .update
              message: 'missing; say how to update a node, such as packages: true,
                or name pools for their provider to update'
              rule: has(self.update) || has(self.pools)
            - fieldPath: .pools
              message: update.exec chooses its nodes by label; use selector
              rule: '!has(self.update) || !has(self.update.exec) || !has(self.pools)'
            - fieldPath: .selector
              message: missing; a command of your own needs its nodes named, and kubernetes.io/hostname
                is all of them
              rule: '!has(self.update) || !has(self.update.exec) && !has(self.update.run)
                || has(self.selector) || has(self.pools)'
          status:
            default:
              observedGeneration: -1
            properties:
              began:
                format: date-time
                type: string
              blockers:
                items:
                  properties:
                    message:
                      type: string
                    object:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - object
                  - reason
                  type: object
                type: array
              clusters:
                items:
                  properties:
                    message:
                      type: string
                    name:
                      type: string
                    phase:
                      type: string
                  required:
                  - name
                  - phase
                  type: object
                type: array
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              done:
                format: int32
                type: integer
              finished:
                format: date-time
                type: string
              nextRun:
                format: date-time
                type: string
              nodes:
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              run:
                format: int32
                type: integer
              waiting:
                type: string
              wave:
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
