import { compileJavaPattern, fillTemplate, perText, stepTargets } from '../../sdk/index.ts'
import type { ChangeStep, SinkRecord, SourceTable, StepDetails } from '../../sdk/index.ts'
import { binaryOf, type Binary } from './client/cells.ts'
import type { TableName } from './client/store.ts'
import type { HBaseConfig } from './config.ts'
import { checkedFamily, checkedTable, pairsOf } from './names.ts'

/** What must exist before a record is written. The encoded key has the row, and the data is a block of cells. */
export interface Target {
  readonly table: TableName
  readonly families: readonly string[]
  /** The configured one. */
  readonly family: Binary
  readonly step: ChangeStep
}

/** Where one topic's records go. */
export interface Destination {
  /** The table, with the configured family. */
  readonly target: Target
  qualifier(record: SinkRecord): Binary
  /** The table with other families, as the same object each time. */
  targetWith(
    families: Iterable<string>,
    source: SourceTable | null,
    action: ChangeStep['action'],
    details?: StepDetails,
  ): Target
}

function filled(template: string, values: Readonly<Record<string, string>>): string {
  return fillTemplate(template, (variable) => values[variable] ?? '')
}

function underscored(name: string): string {
  return name.replace(/[-.]/g, '_')
}

export function tableNamer(config: HBaseConfig): (topic: string) => TableName {
  const pattern = compileJavaPattern(config['topic.pattern'])
  const format = config['table.name.format']
  const renames = new Map(pairsOf(config['table.renames']))
  const usesGroups = /\$\{(database|collection)\}/.test(format)
  return (topic) => {
    const [prefix = ''] = topic.split('.')
    const [, database = '', collection] = usesGroups ? pattern.replaceFirst(topic, '\0$1\0$2\0').split('\0') : []
    if (usesGroups && collection === undefined) return checkedTable(renames.get(topic) ?? underscored(topic))
    const fill = (spell: (part: string) => string): string =>
      filled(format, { topic, prefix: spell(prefix), database: spell(database), collection: spell(collection ?? '') })
    return checkedTable(renames.get(fill(String)) ?? fill(underscored))
  }
}

export function destinations(config: HBaseConfig): (topic: string) => Destination {
  const tableOf = tableNamer(config)
  const template = config['column.qualifier']
  const variesByRecord = /\$\{(partition|offset)\}/.test(template)
  return perText((topic): Destination => {
    const table = tableOf(topic)
    const family = checkedFamily(filled(config['column.family'], { topic }))
    const qualifier = binaryOf(filled(template, { topic, table }))
    const targetsOf = perText((_, [families, source]: [string[], SourceTable | null]) =>
      stepTargets(table, source, (step): Target => ({ table, families, family: binaryOf(family), step })),
    )
    const targetWith: Destination['targetWith'] = ([...families], source, action, details) => {
      const name = source && `${source.server}\0${source.database}\0${source.namespace}\0${source.table}`
      return targetsOf(`${families.join(':')}\0${name}`, [families, source])(action, details)
    }
    return {
      target: targetWith([family], null, 'put'),
      qualifier: ({ origin, offset }) =>
        variesByRecord
          ? binaryOf(filled(template, { topic, table, partition: String(origin.partition), offset: String(offset) }))
          : qualifier,
      targetWith,
    }
  })
}
