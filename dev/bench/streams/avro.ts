// Rewrites a stream of JSON with schemas as Connect's Avro converters would have written it, in Confluent's framing.
import avro from 'avsc'
import kafkajs, { type Message } from 'kafkajs'
import { jsonConverter } from '../../../converters/json/converter.ts'
import type { Schema, SchemaAndValue } from '../../../sdk/index.ts'
import type { Lab } from '../lab.ts'
import { batches } from '../postgres-course.ts'
import type { Stream } from '../stream.ts'

const avroTypes = { int8: 'int', int16: 'int', int32: 'int', int64: 'long', float32: 'float', float64: 'double' }
const recordsPerSend = 1000
/** The first transaction shows every schema of a stream. */
const recordsToSample = 10

const long = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (value: bigint) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint',
  compare: (one: bigint, other: bigint) => Number(one - other),
})

function toAvro(schema: Schema, defined: Set<string>): unknown {
  const type = requiredToAvro(schema, defined)
  return schema.optional ? (schema.defaultValue === undefined ? ['null', type] : [type, 'null']) : type
}

function requiredToAvro(schema: Schema, defined: Set<string>): unknown {
  const { name, version, parameters, defaultValue } = schema
  const traits = { 'connect.name': name, 'connect.version': version, 'connect.parameters': parameters }
  if (schema.type === 'array') return { type: 'array', items: toAvro(schema.items, defined) }
  if (schema.type !== 'struct') {
    const type = schema.type in avroTypes ? avroTypes[schema.type as keyof typeof avroTypes] : schema.type
    return name === undefined && defaultValue === undefined
      ? type
      : { type, ...traits, 'connect.default': defaultValue }
  }
  if (name === undefined) throw new Error('An Avro record needs a name')
  if (defined.has(name)) return name
  defined.add(name)
  const fields = schema.fields.map((field) => ({
    name: field.name,
    type: toAvro(field.schema, defined),
    default: field.schema.defaultValue ?? (field.schema.optional ? null : undefined),
  }))
  return { type: 'record', name, fields, ...traits }
}

async function register(registryUrl: string, subject: string, schema: string): Promise<number> {
  const response = await fetch(`${registryUrl}/subjects/${subject}/versions`, {
    method: 'POST',
    headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
    body: JSON.stringify({ schema }),
  })
  if (!response.ok) throw new Error(`The registry refused ${subject}: ${await response.text()}`)
  return ((await response.json()) as { id: number }).id
}

/** Registers the stream's schemas, and gives a writer of its keys and values. */
async function openWriter(stream: Stream, registryUrl: string): Promise<(json: string) => Buffer> {
  const convert = await jsonConverter.create(
    jsonConverter.config.parse({ 'replace.null.with.default': 'false' }),
    'value',
  )
  const read = (json: string): SchemaAndValue => convert(Buffer.from(json), '', []) as SchemaAndValue
  const writers = new Map<Schema | null, { frame: Buffer; type: avro.Type }>()
  let sampled = 0
  for (const { topic, key, value } of stream.records()) {
    for (const [role, json] of Object.entries({ key, value })) {
      const schema = json === null ? null : read(json).schema
      if (schema === null || writers.has(schema)) continue
      const text = JSON.stringify(toAvro(schema, new Set()))
      const id = await register(registryUrl, `${topic}-${role}`, text)
      // The registry starts empty each time, while the topics are cached with the ids of an earlier run in them.
      if (id !== writers.size + 1) throw new Error(`The registry already held other schemas, and gave the id ${id}`)
      const type = avro.Type.forSchema(JSON.parse(text) as avro.Schema, { registry: { long } })
      writers.set(schema, { frame: Buffer.of(0, 0, 0, 0, id), type })
    }
    if (++sampled === recordsToSample) break
  }
  return (json) => {
    const { schema, value } = read(json)
    const writer = writers.get(schema)
    if (!writer) throw new Error(`The schema ${schema?.name ?? ''} was not among the first records`)
    return Buffer.concat([writer.frame, writer.type.toBuffer(value)])
  }
}

/** The same stream in Avro. Its prefix must be its own. */
export async function inAvro<Json extends Stream>(lab: Lab, stream: Json, registryUrl: string): Promise<Json> {
  const write = await openWriter(stream, registryUrl)
  const produce = async (report: (detail: string) => void): Promise<number> => {
    const producer = lab.kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner })
    await producer.connect()
    let sent = 0
    try {
      for (const batch of batches(stream.records(), recordsPerSend)) {
        const topicMessages = Object.keys(stream.topics).map((topic) => ({
          topic,
          messages: batch
            .filter((record) => record.topic === topic)
            .map(({ key, value, headers }): Message => {
              return {
                key: key === null ? null : write(key),
                value: write(value),
                headers: Object.fromEntries(headers),
              }
            }),
        }))
        await producer.sendBatch({ topicMessages })
        report(`${(sent += batch.length)} records`)
      }
    } finally {
      await producer.disconnect()
    }
    return sent
  }
  return { ...stream, produce }
}
