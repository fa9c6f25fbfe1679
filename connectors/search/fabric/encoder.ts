import { BadRecordError, getField, perText, readFabricChanges, stringifyJson } from '../../../sdk/index.ts'
import type { Encoded, Encoder, RowChange, SinkRecord, Struct, TableChange } from '../../../sdk/index.ts'
import { indexLines } from '../actions.ts'
import { fieldText, joinId } from '../encode/ids.ts'
import { indexName } from '../names.ts'
import type { Options } from '../options.ts'
import type { FabricRowTarget, FabricTarget, RowStep } from '../target.ts'
import { INSTANCE_FIELD, STAMP_FIELD } from './stamp.ts'

const KEYLESS_STEPS = { create: 'add', read: 'republish', update: 'replace', delete: 'remove' } as const

function stampJson({ source }: RowChange | TableChange, { origin, offset }: SinkRecord): string {
  return `{"ts":${source.ts_ms as bigint},"partition":${origin.partition},"offset":${offset}}`
}

function refuseOwnFields(has: (name: string) => boolean): void {
  const taken = [INSTANCE_FIELD, STAMP_FIELD].find(has)
  if (taken !== undefined) throw new BadRecordError(`A column is named ${taken}, and the sink needs that name itself`)
}

export function fabricEncoder(options: Options): Encoder<FabricTarget> {
  const targetOf = perText((_, [step, change, record]: [RowStep, RowChange, SinkRecord]): FabricRowTarget => {
    return { kind: 'row', index: indexOf(change, record), step }
  })

  function indexOf({ table, database }: RowChange | TableChange, { topic }: SinkRecord): string {
    return indexName(options.indexName ?? '${lu}_${table}', { topic, table, database, lu: database })
  }

  function encodeTable(change: TableChange, record: SinkRecord): Encoded<FabricTarget> {
    const { columns, removedColumns } = change
    refuseOwnFields((name) => removedColumns.includes(name) || columns.some((column) => column.name === name))
    const table = { index: indexOf(change, record), isDropped: change.operation === 'drop', columns, removedColumns }
    return { target: { kind: 'table', ...table }, key: '', data: stampJson(change, record) }
  }

  function encodeRow(change: RowChange, record: SinkRecord): Encoded<FabricTarget> {
    const { operation, before, after, instance: { id: iid, key } = { id: '', key: [] } } = change
    const output = (step: RowStep, id: string, row: Struct, extra?: string): Encoded<FabricTarget> => {
      const target = targetOf(`${step}\0${record.topic}\0${change.database}\0${change.table}`, [step, change, record])
      refuseOwnFields((name) => getField(row, name) !== undefined)
      const columns = stringifyJson(row).slice(1)
      const own = `{"${INSTANCE_FIELD}":${JSON.stringify(iid)},"${STAMP_FIELD}":${stampJson(change, record)}`
      const source = `${own}${columns === '}' ? '' : ','}${columns}`
      const lines = indexLines({ index: target.index, id }, [record.offset, 'external'], source)
      return { target, key: iid, data: extra === undefined ? lines : `${lines}${extra}\n` }
    }

    const row = after ?? before ?? {}
    if (operation === 'truncate') return output('purge', iid, {})
    if (key.length === 0) {
      // Rows with no key may be equal, so each is named after the message that wrote it. No key's id has "\@" in it.
      const id = joinId([iid, `@${record.offset}`]).replace(/\|@(\d+)$/, '|\\@$1')
      if (operation !== 'update') return output(KEYLESS_STEPS[operation], id, row)
      if (before) return output('replace', id, row, stringifyJson(before))
      throw new BadRecordError('An UPDATE of a table with no key must bring oldValues')
    }
    const idOf = (image: Struct): string => joinId([iid, ...key.map((name) => fieldText(image, null, name))])
    if (operation !== 'update') return output(operation === 'delete' ? 'delete' : 'put', idOf(row), row)
    return output('merge', idOf(row), row, JSON.stringify(idOf(before ?? row)))
  }

  return (record) =>
    readFabricChanges(record).map((change) =>
      'columns' in change ? encodeTable(change, record) : encodeRow(change, record),
    )
}
