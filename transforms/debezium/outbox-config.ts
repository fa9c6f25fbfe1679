import {
  BadRecordError,
  boolean,
  defineConfig,
  harmlessKeys,
  list,
  oneOf,
  string,
  type ConfigOf,
} from '../../sdk/index.ts'
import { isJavaPattern, nullToDefault } from '../settings.ts'
import { adjustmentSetting } from './name-adjustment.ts'

const PLACES = ['header', 'envelope', 'partition'] as const

export const outboxConfig = defineConfig({
  'table.field.event.id': string({ doc: 'The column that becomes the header "id".', default: 'id' }),
  'table.field.event.key': string({
    doc: 'The column that becomes the key.',
    default: 'aggregateid',
    aliases: ['table.field.event.payload.id'],
  }),
  'table.field.event.payload': string({ doc: 'The column that becomes the value.', default: 'payload' }),
  'table.field.event.timestamp': string({
    doc: "The column that becomes the timestamp. By default it is the change event's ts_ms.",
    default: null,
  }),
  'table.field.event.schema.version': string({
    doc: "The column that holds the version of the envelope's schema.",
    default: null,
  }),
  'table.fields.additional.placement': list({
    doc: 'Further columns, each as column:header or column:envelope, with an optional :alias. A sink has no use for column:partition.',
    default: [],
    check: (items) => items.find((item) => !/^[^:]+(:[^:]+){1,2}$/.test(item))?.concat(' is not column:place[:alias]'),
  }),
  'table.field.additional.missing': oneOf(['error', 'ignore'], {
    doc: 'What happens when one of those columns is not in the table.',
    default: 'error',
  }),
  'table.fields.additional.error.on.missing': boolean({
    doc: 'The older way to say it: false is "ignore".',
    default: true,
  }),
  'table.op.invalid.behavior': oneOf(['warn', 'error', 'fatal'], {
    aliases: ['debezium.op.invalid.behavior'],
    doc: 'An update of the outbox is dropped, unless this is "fatal", which makes it a bad record.',
    default: 'warn',
  }),
  'table.expand.json.payload': boolean({
    doc: 'Whether a payload of JSON text becomes a struct.',
    default: false,
    aliases: ['debezium.expand.json.payload'],
  }),
  'table.json.payload.null.behavior': oneOf(['ignore', 'optional_bytes'], {
    doc: 'Whether a null in an expanded payload is left out or kept.',
    default: 'ignore',
  }),
  'table.json.payload.empty.array.behavior': oneOf(['ignore', 'optional_string'], {
    doc: 'Whether an empty list in an expanded payload is left out or kept.',
    default: 'ignore',
  }),
  'field.name.adjustment.mode': adjustmentSetting('the field names of an expanded payload'),
  'route.by.field': string({ doc: 'The column that the topic is made from.', default: 'aggregatetype' }),
  'route.topic.regex': string({
    doc: "A Java regular expression for that column's text.",
    default: '(?<routedByValue>.*)',
    check: isJavaPattern,
  }),
  'route.topic.replacement': string({ doc: 'The topic.', default: 'outbox.event.${routedByValue}' }),
  'route.tombstone.on.empty.payload': boolean({ doc: 'Whether an empty payload makes a tombstone.', default: false }),
  ...nullToDefault,
  ...harmlessKeys(['table.field.event.type'], 'Debezium never read it. Use table.fields.additional.placement.'),
  ...harmlessKeys(['tracing.'], 'No traces are made.'),
})

export type OutboxConfig = ConfigOf<typeof outboxConfig>

export interface Placement {
  readonly column: string
  readonly place: (typeof PLACES)[number]
  readonly alias: string
}

/** As in Java, an unknown place fails the records and not the config. */
export function readPlacement(item: string): Placement {
  const [column = '', placeName = '', alias = column] = item.split(':').map((part) => part.trim())
  const place = PLACES.find((candidate) => candidate === placeName.toLowerCase())
  if (place) return { column, place, alias }
  throw new BadRecordError(`The place in ${item} must be one of ${PLACES.join(', ')}`)
}
