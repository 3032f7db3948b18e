apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.validate.example.com}
spec:
  group: validate.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1beta1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            metadata: {type: object, properties: {name: {type: string, maxLength: 8}}}
            status:
              type: object
              required: [count]
              properties: {count: {type: integer}, phase: {type: string, enum: [Up]}}
            spec:
              type: object
              required: [mode]
              properties:
                mode: {type: string, enum: [fast, slow], default: fast}
                size: {type: integer, minimum: 0, exclusiveMinimum: true, maximum: 9}
                ratio: {type: number, multipleOf: 0.1}
                port:
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                word: {type: string, pattern: '^\p{Lu}[[:lower:]]+\z'}
                since: {type: string, format: date-time}
                free:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {closed: {type: object, properties: {a: {type: string}}}}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                limits: {type: object, maxProperties: 1, additionalProperties: {type: integer}}
                inner:
                  type: object
                  x-kubernetes-embedded-resource: true
                  x-kubernetes-preserve-unknown-fields: true
                pair:
                  type: object
                  required: [left, right]
                  properties: {left: {type: string, nullable: true}, right: {type: string}}
                tags: {type: array, minItems: 1, items: {type: string}, x-kubernetes-list-type: set}
                slots:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name, side]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, side: {type: string, default: left}}
                address:
                  type: object
                  properties: {type: {type: string, default: IP}, value: {type: string}}
                  oneOf:
                    - properties:
                        type: {enum: [IP]}
                        value: {anyOf: [{format: ipv4}, {format: ipv6}]}
                    - properties:
                        type: {not: {enum: [IP]}}
