import {
  BadRecordError,
  isList,
  parseJson,
  perText,
  stringifyJson,
  type IndexedTransform,
  type Schema,
} from '../../sdk/index.ts'
import { editing } from '../fields/edit.ts'
import { topLevel } from '../fields/path.ts'
import { StructEdit } from '../fields/struct-edit.ts'
import { requireStructSchema } from '../fields/structs.ts'
import { KEY, VALUE, type Side } from '../side.ts'

export interface DropOptions {
  readonly header: string
  readonly fromKey: boolean
  readonly onlyOptional: boolean
  readonly usesDefaults: boolean
}

function dropping(
  side: Side,
  names: readonly unknown[],
  { onlyOptional, usesDefaults }: DropOptions,
): IndexedTransform {
  return editing(side, {
    forSchema(schema: Schema) {
      const { fields } = requireStructSchema(schema, side.label)
      const dropped = fields.filter((field) => names.includes(field.name) && (field.schema.optional || !onlyOptional))
      if (dropped.length === 0 && onlyOptional) return { schema, project: (input) => input }
      const edit = new StructEdit({ label: side.label, usesDefaults, staysOptional: false })
      for (const { name } of dropped) edit.drop(topLevel(name))
      return edit.forSchema(schema)
    },
    schemaless: (value) => value,
  })
}

/** Drops the fields that a header of the record lists, as Debezium's ExtractChangedRecordState writes it. */
export function dropListedFields(options: DropOptions): IndexedTransform {
  const stepsFor = perText((listText) => {
    const names = parseJson(listText) as readonly unknown[]
    return (options.fromKey ? [KEY, VALUE] : [VALUE]).map((side) => dropping(side, names, options))
  }, 256)
  return (record) => {
    const names = record.headers.find(({ key }) => key === options.header)?.value ?? null
    if (names === null) return true
    if (!isList(names)) throw new BadRecordError(`The header "${options.header}" must be a list of field names`)
    return names.length === 0 || stepsFor(stringifyJson(names)).every((drop) => drop(record))
  }
}
