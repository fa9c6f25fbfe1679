// The JSON Schemas of kafka-to-hbase's three kinds of message. Fields that they do not name are allowed.

const TEXT = { type: 'string', minLength: 1 }
const STRING = { type: 'string' }
const STRING_OR_NULL = { type: ['string', 'null'] }
const DATE = { ...STRING_OR_NULL, pattern: String.raw`^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(\+\d{4}|Z)?)?$` }
/** Ciphertext never starts as a JSON object or array does. */
const CIPHERTEXT = { ...TEXT, pattern: String.raw`^(?!\s*[{[])` }

function object(required: Record<string, object>, optional: Record<string, object> = {}): object {
  return { type: 'object', required: Object.keys(required), properties: { ...required, ...optional } }
}

function envelope(identity: Record<string, object>): object {
  const encryption = object({
    keyEncryptionKeyId: { ...STRING, pattern: String.raw`^cloudhsm:\d+,\d+$` },
    initialisationVector: TEXT,
    encryptedEncryptionKey: TEXT,
  })
  return object({
    traceId: STRING_OR_NULL,
    unitOfWorkId: STRING_OR_NULL,
    '@type': STRING,
    version: STRING,
    timestamp: DATE,
    message: object(
      { '@type': STRING, ...identity, dbObject: CIPHERTEXT, encryption },
      { _lastModifiedDateTime: DATE },
    ),
  })
}

export const BUILT_IN_SCHEMAS: ReadonlyMap<string, object> = new Map([
  [
    'business',
    envelope({
      _id: { type: ['object', 'string', 'integer'], minProperties: 1, minLength: 1 },
      db: TEXT,
      collection: TEXT,
    }),
  ],
  ['equality', envelope({ _id: object({ messageId: TEXT }) })],
  ['audit', envelope({ _id: object({ auditId: TEXT }) })],
])
