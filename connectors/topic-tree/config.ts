import {
  boolean,
  changeSettings,
  defineConfig,
  int,
  list,
  oneOf,
  prefixed,
  secret,
  string,
  type ConfigOf,
  type ConfigProblem,
} from '../../sdk/index.ts'
import { pathProblem, patternProblem } from './paths.ts'

function urlProblem(text: string): string | undefined {
  const isBroker = URL.canParse(text) && /^(mqtts?|wss?|tcp|ssl|tls):$/.test(new URL(text).protocol)
  return isBroker && new URL(text).host !== '' ? undefined : 'Expected a mqtt://, mqtts://, ws:// or wss:// URL'
}

export const topicTreeConfig = defineConfig(
  {
    'mqtt.url': string({ doc: 'The MQTT 5 broker: `mqtt://`, `mqtts://`, `ws://` or `wss://`.', check: urlProblem }),
    'mqtt.username': string({ doc: 'The user to connect as.', default: null, aliases: ['mqtt.user'] }),
    'mqtt.password': secret({ doc: "That user's password.", default: null }),
    'mqtt.client.id': string({
      doc: "The start of each task's client id, which no other client may use. By default `penstock-<connector>`.",
      default: null,
      importance: 'LOW',
    }),
    'mqtt.ssl.ca.location': string({ doc: 'A PEM file of the authorities to trust.', default: null }),
    'mqtt.ssl.certificate.location': string({ doc: "A PEM file with the client's certificate.", default: null }),
    'mqtt.ssl.key.location': string({ doc: "A PEM file with the client's private key.", default: null }),
    'mqtt.read.wait.ms': int({
      doc: 'How long the broker must stay silent before a topic is taken to have no retained value.',
      default: 250,
      min: 0,
      importance: 'LOW',
    }),
    'mqtt.read.batch.size': int({
      doc: 'How many topics one subscription asks for, when rows are read back.',
      default: 500,
      min: 1,
      importance: 'LOW',
    }),
    'topic.mapping': oneOf(['OBJECT', 'ROW', 'RAW'], {
      doc: 'OBJECT: a topic for each table, holding its rows by key. ROW: a topic for each row. RAW: the same topics, holding the events as they were received.',
      default: 'OBJECT',
      importance: 'HIGH',
      aliases: ['topicMapping'],
    }),
    'topic.pattern': string({
      doc: "A table's path, made with `${source}`, `${database}`, `${schema}` and `${table}`. ROW and RAW add the key as a level.",
      default: '${database}/${table}',
      aliases: ['diffusionTopicPattern'],
      check: patternProblem,
    }),
    'include.schema': boolean({
      doc: "Publishes each table's schema at `_schema/<the table's path>`, and again when it changes.",
      default: false,
      aliases: ['includeSchema'],
    }),
    snapshot: boolean({ doc: 'Whether the rows of snapshots are published.', default: true }),
    'primary.key.fields': list({
      doc: "The columns that identify a row, for records whose Kafka key is not the row's key.",
      default: [],
      importance: 'LOW',
    }),
    'keyless.tables': oneOf(['copy', 'ignore'], {
      doc: 'For a table with no key. `copy` publishes each new row under the place of its record in Kafka, and an update or a delete fails the task. `ignore` leaves the table out, and counts its changes in `keyless_rows_ignored`.',
      default: 'copy',
    }),
    'object.max.bytes': int({
      doc: 'The largest table that OBJECT takes. Every change sends the whole table again.',
      default: 8 * 1024 * 1024,
      min: 2,
      max: 250 * 1024 * 1024,
    }),
    ...changeSettings,
    'state.topic': string({
      doc: "The sink keeps its checkpoint and notes as retained messages below this topic and the connector's name.",
      default: '_penstock',
      importance: 'LOW',
      check: (path) => pathProblem(path) && `It cannot name a topic: ${pathProblem(path) ?? ''}`,
    }),
    publisher: string({
      doc: 'The name of a plugin under `plugin.path` that gets each update, and publishes it in its own way.',
      default: null,
    }),
    'publisher.': prefixed({ doc: "The publisher's own settings.", secret: true }),
  },
  (config) => {
    const problems: ConfigProblem[] = []
    if ((config['mqtt.ssl.certificate.location'] === null) !== (config['mqtt.ssl.key.location'] === null)) {
      const message = 'Set both mqtt.ssl.key.location and the certificate, or neither.'
      problems.push({ key: 'mqtt.ssl.key.location', message })
    }
    if (config['mqtt.password'] !== null && config['mqtt.username'] === null) {
      problems.push({ key: 'mqtt.username', message: 'mqtt.password needs mqtt.username.' })
    }
    return problems
  },
)

export type TopicTreeConfig = ConfigOf<typeof topicTreeConfig>
