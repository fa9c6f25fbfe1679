// What the configs of all Confluent Cloud's sinks have in common.
import { defineConfig, harmlessKeys, keysUnder, oneOf, refusedKeys } from '../../sdk/index.ts'
import type { ConfigOf, RawConfig } from '../../sdk/index.ts'

const CONVERTERS = {
  AVRO: 'io.confluent.connect.avro.AvroConverter',
  JSON_SR: 'io.confluent.connect.json.JsonSchemaConverter',
  PROTOBUF: 'io.confluent.connect.protobuf.ProtobufConverter',
  JSON: 'org.apache.kafka.connect.json.JsonConverter',
  STRING: 'org.apache.kafka.connect.storage.StringConverter',
  BYTES: 'org.apache.kafka.connect.converters.ByteArrayConverter',
}

type Format = keyof typeof CONVERTERS

const FORMATS = Object.keys(CONVERTERS) as Format[]
const REGISTRY_KEY = /^(schema\.registry|basic\.auth|bearer\.auth)\./

export const cloudConfig = defineConfig({
  'input.data.format': oneOf(FORMATS, {
    default: null,
    importance: 'LOW',
    doc: "Chooses the converter for values, unless `value.converter` does. The registry's keys may be the worker's.",
  }),
  'input.key.format': oneOf(FORMATS, {
    default: null,
    importance: 'LOW',
    doc: 'The same for keys. With only `input.data.format`, keys are text.',
  }),
  ...harmlessKeys(
    ['kafka.auth.mode', 'kafka.api.key', 'kafka.api.secret', 'kafka.service.account.id', 'sr.service.account.id'],
    'The worker has its own credentials.',
  ),
  ...harmlessKeys(
    ['max.poll.interval.ms', 'max.poll.records', 'auto.restart.on.user.error', 'connector.egress.whitelist'],
    "They tune Confluent Cloud's own workers.",
  ),
  ...refusedKeys(['schema.context.name'], "End the converter's schema.registry.url in /contexts/.NAME.", 'default'),
  ...refusedKeys(['secret.manager.enabled'], "Use a placeholder of one of the worker's config providers.", 'false'),
  ...refusedKeys(['csfle.enabled'], 'Decrypt the fields into another topic first.', 'false'),
})

/** The converter keys that the formats stand for. */
export function cloudConverters(config: ConfigOf<typeof cloudConfig>, raw: RawConfig, worker: RawConfig): RawConfig {
  const value = config['input.data.format']
  const formats = { key: config['input.key.format'] ?? (value && 'STRING'), value }
  const entries = Object.entries(formats).flatMap(([role, format]): [string, string][] => {
    const key = `${role}.converter`
    if (format === null || raw[key]?.trim()) return []
    const inherited = { ...keysUnder(worker, 'value.converter.'), ...keysUnder(worker, `${key}.`) }
    // The worker's credentials go to the worker's registry alone.
    const registry = raw[`${key}.schema.registry.url`] === undefined ? Object.entries(inherited) : []
    return [
      [key, CONVERTERS[format]],
      [`${key}.schemas.enable`, 'false'],
      ...registry.flatMap(([name, text]): [string, string][] =>
        REGISTRY_KEY.test(name) ? [[`${key}.${name}`, text]] : [],
      ),
    ]
  })
  return Object.fromEntries(entries)
}
