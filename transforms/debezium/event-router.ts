import { BadRecordError, defineTransform, fieldSchema, type Value } from '../../sdk/index.ts'
import { fieldLabel, requireStruct, requireStructSchema } from '../fields/structs.ts'
import { VALUE } from '../side.ts'
import { topicRule } from '../topic-rule.ts'
import { DEBEZIUM_PACKAGE, perEnvelope } from './envelope.ts'
import { jsonExpander } from './expand-json.ts'
import { adjustName } from './name-adjustment.ts'
import { outboxConfig } from './outbox-config.ts'
import { OutboxTable } from './outbox-table.ts'

function isEmpty(payload: Value): boolean {
  return payload === null || (typeof payload === 'string' && payload.trim() === '')
}

export const eventRouter = defineTransform({
  name: `${DEBEZIUM_PACKAGE}.outbox.EventRouter`,
  doc: 'Turns each insert into an outbox table into its event. The record keeps its partition and offset.',
  config: outboxConfig,
  create(config) {
    const topicFor = topicRule(config['route.topic.regex'], config['route.topic.replacement'])
    const expand = config['table.expand.json.payload']
      ? jsonExpander({
          name: config['table.field.event.payload'],
          keepsNulls: config['table.json.payload.null.behavior'] === 'optional_bytes',
          keepsEmptyLists: config['table.json.payload.empty.array.behavior'] === 'optional_string',
          adjustName: (name) => adjustName(name, config['field.name.adjustment.mode']),
        })
      : null
    // Only an insert needs the columns, so a delete is dropped even if the table lacks them.
    const tableOf = perEnvelope((envelope) => {
      let table: OutboxTable | undefined
      const row = fieldSchema(envelope, 'after') ?? envelope
      return () => (table ??= new OutboxTable(requireStructSchema(row, fieldLabel('after')), config))
    })

    return (record) => {
      if (record.value === null) return null
      const openTable = tableOf(record.valueSchema)
      if (!openTable) return record
      const { op, after = null, ts_ms: changedAt } = requireStruct(record.value, VALUE.label)
      if (op === 'u' && config['table.op.invalid.behavior'] === 'fatal') {
        throw new BadRecordError('A row of the outbox table was updated, and table.op.invalid.behavior is fatal')
      }
      if (op === 'u' || op === 'd') return null
      if (after === null) throw new BadRecordError('The change event holds no outbox row. Was the table truncated?')

      const table = openTable()
      const row = requireStruct(after, fieldLabel('after'))
      const stored = table.payload.read(row)
      const payload = (typeof stored === 'string' ? expand?.(stored) : undefined) ?? {
        schema: table.payload.schema,
        value: stored,
      }
      const { schema: valueSchema, value } =
        config['route.tombstone.on.empty.payload'] && isEmpty(stored)
          ? { schema: null, value: null }
          : table.valueOf(row, payload)
      const route = table.routeOf(row)
      const timestamp = table.timestampOf(row) ?? changedAt
      return {
        ...record,
        topic: topicFor(route) ?? route,
        timestamp: typeof timestamp === 'bigint' ? Number(timestamp) : null,
        keySchema: table.key.schema,
        key: table.key.read(row),
        valueSchema,
        value,
        headers: [...record.headers, ...table.headersOf(row)],
      }
    }
  },
})
