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
        description: Rollout is an update of the nodes of one cluster or of many.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: RolloutSpec says which nodes get which update, and when.
            properties:
              overrides:
                description: Overrides give some clusters their own windows or gates.
                  The first that names a cluster applies.
                items:
                  description: ClusterOverride replaces settings of the policy for
                    some clusters.
                  properties:
                    clusters:
                      description: Clusters are named as in the waves.
                      items:
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                    gates:
                      description: Gates stand in place of the policy's.
                      items:
                        description: Gate is a question to Prometheus or Thanos. Exactly
                          one field is set.
                        properties:
                          alerts:
                            description: Alerts passes while no alert is firing.
                            properties:
                              caFrom:
                                description: CAFrom names the variable, or the key
                                  of the operator's Secret, that holds the PEM certificates
                                  to trust.
                                minLength: 1
                                type: string
                              ignore:
                                description: Ignore names the alerts that do not count.
                                items:
                                  type: string
                                maxItems: 1000
                                type: array
                              tokenFrom:
                                description: TokenFrom names the variable, or the
                                  key of the operator's Secret, that holds a bearer
                                  token.
                                minLength: 1
                                type: string
                              url:
                                description: URL is the server's address. A host such
                                  as prometheus.monitoring names a Service of the
                                  cluster that is rolled.
                                minLength: 1
                                type: string
                            required:
                            - url
                            type: object
                          query:
                            description: Query passes while an expression returns
                              a series.
                            properties:
                              caFrom:
                                description: CAFrom names the variable, or the key
                                  of the operator's Secret, that holds the PEM certificates
                                  to trust.
                                minLength: 1
                                type: string
                              expr:
                                description: Expr is PromQL that returns a series
                                  only while all is well, such as errors:ratio5m <
                                  0.01.
                                minLength: 1
                                type: string
                              tokenFrom:
                                description: TokenFrom names the variable, or the
                                  key of the operator's Secret, that holds a bearer
                                  token.
                                minLength: 1
                                type: string
                              url:
                                description: URL is the server's address. A host such
                                  as prometheus.monitoring names a Service of the
                                  cluster that is rolled.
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
                      description: Windows stand in place of the policy's.
                      items:
                        description: Window is a recurring span of time in which nodes
                          may start.
                        properties:
                          days:
                            description: Days are the days on which the window opens.
                              The default is every day.
                            items:
                              description: Weekday is a day of the week in three letters.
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
                            description: Duration is how long it stays open.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: not a duration above zero; write it like 30s,
                                10m or 1h30m
                              rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                                && self.matches('[1-9]')
                          start:
                            description: Start is the time of day at which it opens,
                              as HH:MM.
                            maxLength: 16
                            type: string
                            x-kubernetes-validations:
                            - message: not a time of day; write it as HH:MM, like
                                06:30 or 22:00
                              rule: self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')
                          timeZone:
                            description: TimeZone is an IANA name such as Europe/Berlin.
                              The default is UTC.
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
                description: Policy says how nodes are drained and updated. For pools,
                  it stands in place of their own.
                properties:
                  afterUpdate:
                    description: AfterUpdate hooks run in order for each node after
                      it is updated.
                    items:
                      description: Hook is one thing to do for a node. Exactly one
                        field is set.
                      properties:
                        exec:
                          description: Exec is a shell command, run locally with the
                            node's name in POOLWRIGHT_NODE.
                          minLength: 1
                          type: string
                        restartPods:
                          description: RestartPods deletes the selected pods of that
                            node, for their controller to start again.
                          properties:
                            namespace:
                              description: Namespace is the pods' namespace.
                              minLength: 1
                              type: string
                            selector:
                              description: Selector is a label selector.
                              minLength: 1
                              type: string
                          required:
                          - namespace
                          - selector
                          type: object
                        waitForPods:
                          description: WaitForPods keeps the node in flight until
                            all the selected pods are ready.
                          properties:
                            namespace:
                              description: Namespace is the pods' namespace.
                              minLength: 1
                              type: string
                            selector:
                              description: Selector is a label selector.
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
                    description: AllowPending evicts pods that fit nowhere else.
                    type: boolean
                  beforeDrain:
                    description: BeforeDrain hooks run in order for each node before
                      it is drained.
                    items:
                      description: Hook is one thing to do for a node. Exactly one
                        field is set.
                      properties:
                        exec:
                          description: Exec is a shell command, run locally with the
                            node's name in POOLWRIGHT_NODE.
                          minLength: 1
                          type: string
                        restartPods:
                          description: RestartPods deletes the selected pods of that
                            node, for their controller to start again.
                          properties:
                            namespace:
                              description: Namespace is the pods' namespace.
                              minLength: 1
                              type: string
                            selector:
                              description: Selector is a label selector.
                              minLength: 1
                              type: string
                          required:
                          - namespace
                          - selector
                          type: object
                        waitForPods:
                          description: WaitForPods keeps the node in flight until
                            all the selected pods are ready.
                          properties:
                            namespace:
                              description: Namespace is the pods' namespace.
                              minLength: 1
                              type: string
                            selector:
                              description: Selector is a label selector.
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
                    description: Budgets limit how many of the selected nodes may
                      be unavailable. All of them apply at once.
                    items:
                      description: Budget limits how many of the selected nodes may
                        be unavailable at once.
                      properties:
                        each:
                          description: Each is a node label. There is one budget for
                            every value of it, within the selector if that is set.
                          minLength: 1
                          type: string
                        maxUnavailable:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            MaxUnavailable is a count or a percentage. Percentages round down, to no less than one node.
                            Zero lets none of the nodes start.
                          maxLength: 16
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: not a count or a percentage; write it like 2
                              or 25%, from 0 to 100%
                            rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                        selector:
                          description: Selector is a label selector for the nodes
                            that the budget covers.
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
                    description: Canary updates a few nodes first, and watches them
                      before the rest start.
                    properties:
                      nodes:
                        description: Nodes is how many nodes go first.
                        format: int32
                        minimum: 1
                        type: integer
                      soak:
                        description: Soak is how long they must stay usable before
                          the rest start.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: not a duration; write it like 30s, 10m or 1h30m
                          rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                    required:
                    - nodes
                    type: object
                  deleteEmptyDirData:
                    description: DeleteEmptyDirData evicts pods that hold emptyDir
                      data, which is lost.
                    type: boolean
                  deleteLocalVolumes:
                    description: DeleteLocalVolumes allows destroying a machine that
                      holds a bound local PersistentVolume, whose data is lost.
                    type: boolean
                  deleteUnmanagedPods:
                    description: DeleteUnmanagedPods evicts pods that no controller
                      will create again.
                    type: boolean
                  drainTimeout:
                    description: |-
                      DrainTimeout is how long a drain may go without progress. The default is that of the
                      cluster's update ConfigMap, else 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not a duration above zero; write it like 30s, 10m or
                        1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')
                  exceptions:
                    description: Exceptions change these settings for selected pods
                      only. The first that matches a pod applies.
                    items:
                      description: Exception says what a drain may do to selected
                        pods. Omitted settings come from the rest of the policy.
                      properties:
                        allowPending:
                          description: AllowPending evicts these pods even if they
                            fit nowhere else.
                          type: boolean
                        budgetOpens:
                          description: |-
                            BudgetOpens says whether these pods' PodDisruptionBudget will start to allow disruptions after
                            the cordon. The default is to decide from the pods' owners and the cluster's webhooks.
                          type: boolean
                        deleteEmptyDirData:
                          description: DeleteEmptyDirData evicts these pods even if
                            they hold emptyDir data.
                          type: boolean
                        deleteLocalVolumes:
                          description: DeleteLocalVolumes allows destroying a machine
                            that holds a local volume of these pods.
                          type: boolean
                        deleteUnmanagedPods:
                          description: DeleteUnmanagedPods evicts these pods even
                            if no controller will create them again.
                          type: boolean
                        namespace:
                          description: Namespace is the pods' namespace. The default
                            is every namespace.
                          minLength: 1
                          type: string
                        onDrainTimeout:
                          description: OnDrainTimeout is what happens when one of
                            these pods is still there at the drain timeout.
                          enum:
                          - Defer
                          - Halt
                          - Force
                          type: string
                        selector:
                          description: Selector is a label selector for the pods.
                            For a volume, it matches the PersistentVolumeClaim or
                            a pod that mounts it.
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
                    description: ExpectChanges accepts a node that comes back with
                      fewer resources, more taints or fewer labels than it had.
                    type: boolean
                  gates:
                    description: Gates must all pass before a node's update starts,
                      and before a soak ends.
                    items:
                      description: Gate is a question to Prometheus or Thanos. Exactly
                        one field is set.
                      properties:
                        alerts:
                          description: Alerts passes while no alert is firing.
                          properties:
                            caFrom:
                              description: CAFrom names the variable, or the key of
                                the operator's Secret, that holds the PEM certificates
                                to trust.
                              minLength: 1
                              type: string
                            ignore:
                              description: Ignore names the alerts that do not count.
                              items:
                                type: string
                              maxItems: 1000
                              type: array
                            tokenFrom:
                              description: TokenFrom names the variable, or the key
                                of the operator's Secret, that holds a bearer token.
                              minLength: 1
                              type: string
                            url:
                              description: URL is the server's address. A host such
                                as prometheus.monitoring names a Service of the cluster
                                that is rolled.
                              minLength: 1
                              type: string
                          required:
                          - url
                          type: object
                        query:
                          description: Query passes while an expression returns a
                            series.
                          properties:
                            caFrom:
                              description: CAFrom names the variable, or the key of
                                the operator's Secret, that holds the PEM certificates
                                to trust.
                              minLength: 1
                              type: string
                            expr:
                              description: Expr is PromQL that returns a series only
                                while all is well, such as errors:ratio5m < 0.01.
                              minLength: 1
                              type: string
                            tokenFrom:
                              description: TokenFrom names the variable, or the key
                                of the operator's Secret, that holds a bearer token.
                              minLength: 1
                              type: string
                            url:
                              description: URL is the server's address. A host such
                                as prometheus.monitoring names a Service of the cluster
                                that is rolled.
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
                    description: LoadBalancerDelay is the pause between taking a node
                      out of load balancers and draining it.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not a duration; write it like 30s, 10m or 1h30m
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                  maxFailures:
                    description: MaxFailures halts the rollout once this many nodes
                      have failed. The default is 1.
                    format: int32
                    minimum: 1
                    type: integer
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxSurge is how many extra nodes may be added during
                      the rollout, if the provider supports that.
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
                    description: |-
                      MaxUnavailable is how many nodes may be unavailable at once, as a count or a percentage.
                      If no node budget is set anywhere, it is 20%.
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: not a count or a percentage; write it like 2 or 25%,
                        from 0 to 100%
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                  notify:
                    description: Notify lists the webhooks that are told how an update
                      goes.
                    items:
                      description: Notification is one webhook.
                      properties:
                        events:
                          description: Events are those that it is told of. The default
                            is all.
                          items:
                            description: Event is a moment in a rollout of which a
                              webhook is told.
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
                          description: URLFrom names the variable, or the key of the
                            operator's Secret, that holds the webhook's URL.
                          minLength: 1
                          type: string
                      required:
                      - urlFrom
                      type: object
                    maxItems: 20
                    type: array
                  onDrainTimeout:
                    description: OnDrainTimeout is what happens when a drain times
                      out. The default is Defer.
                    enum:
                    - Defer
                    - Halt
                    - Force
                    type: string
                  onFailure:
                    description: OnFailure is what happens once an update has failed.
                      The default is Halt.
                    enum:
                    - Halt
                    - Undo
                    type: string
                  oneAtATime:
                    description: OneAtATime is a node label. All nodes with one value
                      of it finish before those with the next value start.
                    type: string
                  revision:
                    description: Revision is any text. When it changes, the operator
                      rolls every node again.
                    maxLength: 253
                    type: string
                  singleReplica:
                    description: SingleReplica is how a workload with one pod is moved.
                      The default is Evict.
                    enum:
                    - Evict
                    - Surge
                    type: string
                  updateTimeout:
                    description: UpdateTimeout is how long a node may take to be updated
                      and usable again. The default is 1h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not a duration above zero; write it like 30s, 10m or
                        1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')
                  waitFor:
                    description: WaitFor gives selected pods time to finish before
                      they are evicted.
                    properties:
                      deadline:
                        description: Deadline is how long to wait before evicting
                          them. Without one, such a pod blocks its node.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: not a duration; write it like 30s, 10m or 1h30m
                          rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                      selector:
                        description: |-
                          Selector is a label selector for the pods to wait for. Pods with a do-not-disrupt annotation
                          are waited for even if it does not match them.
                        type: string
                    type: object
                  windows:
                    description: Windows are the only times at which a node may start.
                    items:
                      description: Window is a recurring span of time in which nodes
                        may start.
                      properties:
                        days:
                          description: Days are the days on which the window opens.
                            The default is every day.
                          items:
                            description: Weekday is a day of the week in three letters.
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
                          description: Duration is how long it stays open.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: not a duration above zero; write it like 30s,
                              10m or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                              && self.matches('[1-9]')
                        start:
                          description: Start is the time of day at which it opens,
                            as HH:MM.
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: not a time of day; write it as HH:MM, like 06:30
                              or 22:00
                            rule: self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')
                        timeZone:
                          description: TimeZone is an IANA name such as Europe/Berlin.
                            The default is UTC.
                          type: string
                      required:
                      - duration
                      - start
                      type: object
                    maxItems: 100
                    type: array
                type: object
              pools:
                description: Pools names Pools of the same files, or of the same namespace,
                  in place of a selector.
                items:
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              reason:
                description: Reason is stored with each run, for rollout history.
                maxLength: 1000
                type: string
              schedule:
                description: Schedule is when the operator begins a run. Without it,
                  a run begins whenever the update changes.
                properties:
                  cron:
                    description: Cron has five fields, as in a CronJob.
                    maxLength: 256
                    minLength: 1
                    type: string
                  startingDeadline:
                    description: StartingDeadline is how late a run may still begin.
                      Without it, a missed run begins as soon as it can.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not a duration above zero; write it like 30s, 10m or
                        1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')
                  timeZone:
                    description: TimeZone is an IANA name such as Europe/Berlin. The
                      default is UTC.
                    type: string
                required:
                - cron
                type: object
              secretName:
                description: |-
                  SecretName names the Secret, in the Rollout's namespace, from which the operator takes a kubeconfig,
                  tokens and webhooks. The default is poolwright.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: not the name of a Secret; use lower-case letters, digits,
                    hyphens and dots
                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
              selector:
                description: Selector is a label selector for the nodes. The default
                  is every node.
                minLength: 1
                type: string
              update:
                description: Update is what is done to each node. Without it, the
                  pools' provider updates their outdated nodes.
                properties:
                  exec:
                    description: Exec is a shell command that runs on your machine
                      for each drained node. The operator refuses it.
                    minLength: 1
                    type: string
                  expect:
                    description: Expect is the event that ends the update of run or
                      exec. The default is a reboot, or 75s without one.
                    enum:
                    - Reboot
                    - Replace
                    - Exit
                    - reboot
                    - replace
                    - exit
                    type: string
                  kubernetes:
                    description: Kubernetes is the version to which a kubeadm cluster
                      is upgraded.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: not an exact version; write it like 1.34.3
                      rule: self.matches('^v?1[.][0-9]+[.][0-9]+$')
                  nodeImage:
                    description: NodeImage is the image, with sleep and nsenter, of
                      the pod that reaches a node.
                    minLength: 1
                    type: string
                  packages:
                    description: Packages upgrades each node's packages, but for Kubernetes'
                      own.
                    type: boolean
                  prepare:
                    description: Prepare is a command that runs ahead of each node's
                      turn, while the node still serves.
                    minLength: 1
                    type: string
                  reboot:
                    description: Reboot says when a node is rebooted. The default
                      is IfRequired with packages, and otherwise never.
                    enum:
                    - Always
                    - IfRequired
                    type: string
                  run:
                    description: Run is a shell script that runs as root on each drained
                      node.
                    minLength: 1
                    type: string
                  undo:
                    description: Undo is a command that takes a drained node back.
                      Like when and prepare, it runs where the update does.
                    minLength: 1
                    type: string
                  when:
                    description: When is a command that exits with 0 if a node needs
                      the update, and with 1 if not.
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
                description: Waves are rolled in order. Without any, the current cluster
                  is rolled.
                items:
                  description: Wave is some clusters that are rolled before the next
                    wave's.
                  properties:
                    approval:
                      description: Approval holds this wave until a person approves
                        it.
                      type: boolean
                    clusters:
                      description: Clusters are kubeconfig contexts. With pools, the
                        provider's name for a cluster will do too.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    maxClusters:
                      description: MaxClusters is how many of them are rolled at once.
                        The default is 1.
                      format: int32
                      minimum: 1
                      type: integer
                    name:
                      description: Name tells the wave from the others.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: not a name for a wave; use letters, digits, '-',
                          '_' and '.'
                        rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.]*$')
                    soak:
                      description: Soak is how long the next wave waits after this
                        one's last node.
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
            description: The default keeps Flux from taking a Rollout that nothing
              has seen yet for a finished one.
            properties:
              began:
                description: Began is when that run began.
                format: date-time
                type: string
              blockers:
                description: Blockers are the first 20 things that keep nodes from
                  being drained.
                items:
                  description: Blocker keeps nodes from being drained until a person
                    acts.
                  properties:
                    message:
                      description: Message gives the cause and the remedy.
                      type: string
                    object:
                      description: Object is its namespace/name, or its name alone.
                      type: string
                    reason:
                      description: Reason is the kind of blocker, as in a forecast's
                        JSON.
                      type: string
                  required:
                  - message
                  - object
                  - reason
                  type: object
                type: array
              clusters:
                description: Clusters says how far each cluster is.
                items:
                  description: ClusterStatus is one cluster's part in a run.
                  properties:
                    message:
                      description: Message gives the cause of that phase.
                      type: string
                    name:
                      description: Name is as in the waves.
                      type: string
                    phase:
                      description: Phase is one of pending, rolling, postponed, blocked,
                        unreachable, failed, done, undoing and undone.
                      type: string
                  required:
                  - name
                  - phase
                  type: object
                type: array
              conditions:
                description: Conditions are Ready, which holds while no run is unfinished
                  or has failed, and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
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
                description: Done counts those that are updated, or needed no update.
                format: int32
                type: integer
              finished:
                description: Finished is when it ended.
                format: date-time
                type: string
              nextRun:
                description: NextRun is the schedule's next time.
                format: date-time
                type: string
              nodes:
                description: Nodes counts the run's nodes.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              run:
                description: Run is the latest run's number, counted from 1.
                format: int32
                type: integer
              waiting:
                description: Waiting says what the run waits for, if anything.
                type: string
              wave:
                description: Wave is the one that is under way.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
