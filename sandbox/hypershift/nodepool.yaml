# Enough of a NodePool for a sandbox without the vendor's schema: its defaults, and no other field's type.
type: object
properties:
  status: {type: object, x-kubernetes-preserve-unknown-fields: true}
  spec:
    type: object
    x-kubernetes-preserve-unknown-fields: true
    required: [management]
    x-kubernetes-validations:
    - {rule: "!(has(self.replicas) && has(self.autoScaling))", message: a pool has replicas or autoScaling}
    properties:
      arch: {type: string, default: amd64}
      replicas: {type: integer}
      autoScaling: {type: object, properties: {min: {type: integer}, max: {type: integer}}}
      management:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          autoRepair: {type: boolean, default: false}
          replace:
            type: object
            default: {strategy: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
            x-kubernetes-validations:
            - {rule: "!(has(self.rollingUpdate) && self.strategy == 'OnDelete')", message: OnDelete takes no rollingUpdate}
            properties:
              strategy: {type: string}
              rollingUpdate: {type: object, properties: {maxSurge: {x-kubernetes-int-or-string: true}, maxUnavailable: {x-kubernetes-int-or-string: true}}}
