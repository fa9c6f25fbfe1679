import {
  BadRecordError,
  Decimal,
  defineConfig,
  isList,
  isMap,
  isStruct,
  string,
  type Schema,
  type Value,
} from '../sdk/index.ts'
import { computing, editing, type Edit } from './fields/edit.ts'
import { fieldPath } from './fields/path.ts'
import type { Present } from './fields/projection.ts'
import { structEditFor } from './fields/struct-edit.ts'
import { fieldLabel, kindOf, requireStructIn } from './fields/structs.ts'
import { instantReader } from './instants.ts'
import { decimalToFloat, isIntegerType, narrowed } from './java-numbers.ts'
import { fieldSyntax, itemList, nullToDefault } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

/** Gives `undefined` for a value that it does not suit. */
type Mask = (value: Present, schema: Schema | null) => Value | undefined

const emptyLike: Mask = (value, schema) => {
  if (typeof value === 'string') return ''
  if (typeof value === 'boolean') return false
  if (typeof value === 'number') return 0
  if (typeof value === 'bigint') return 0n
  if (value instanceof Decimal) return schema ? new Decimal(0n, value.scale) : 0
  if (value instanceof Date) return new Date(0)
  if (isList(value)) return []
  if (isMap(value)) return new Map()
  return isStruct(value) && schema === null ? {} : undefined
}

function numberIn(text: string): Decimal | undefined {
  try {
    return Decimal.parse(text)
  } catch {
    return undefined
  }
}

function replacingWith(text: string): Mask {
  const number = numberIn(text)
  return (value, schema) => {
    if (typeof value === 'string') return text
    if (number === undefined || (schema && instantReader(schema))) return undefined
    if (typeof value === 'bigint') return narrowed(number, 'int64')
    if (value instanceof Decimal && schema) {
      // A decimal must have the scale of its schema.
      const missing = value.scale - number.scale
      return missing < 0 ? undefined : new Decimal(number.unscaled * 10n ** BigInt(missing), value.scale)
    }
    if (typeof value !== 'number' && !(value instanceof Decimal)) return undefined
    if (schema && isIntegerType(schema.type)) return Number(narrowed(number, schema.type))
    return schema?.type === 'float32' ? Math.fround(decimalToFloat(number)) : decimalToFloat(number)
  }
}

function masking(field: string, replacement: string | null): Edit {
  const mask = replacement === null ? emptyLike : replacingWith(replacement)
  const masked = (value: Present, schema: Schema | null): Value => {
    const result = mask(value, schema)
    if (result !== undefined) return result
    const how = replacement === null ? '' : ` with "${replacement}"`
    throw new BadRecordError(`${fieldLabel(field)} cannot be masked${how}, as it is ${schema?.name ?? kindOf(value)}`)
  }
  return {
    forSchema: (schema) => computing(schema, (value) => masked(value, schema)),
    schemaless: (value) => masked(value, null),
  }
}

export const maskField = defineForKeyAndValue({
  name: 'MaskField',
  doc: 'Replaces the content of fields with an empty value of their type, or with a fixed one. Null stays null.',
  config: defineConfig(
    {
      fields: itemList({ doc: 'The fields to mask.' }),
      replacement: string({ doc: 'What to put in numbers and text, instead of 0 and "".', default: null }),
      ...nullToDefault,
      ...fieldSyntax,
    },
    (_, raw) =>
      raw.replacement?.trim() === '' ? [{ key: 'replacement', message: 'replacement must not be empty.' }] : [],
  ),
  create(config, side) {
    const edit = structEditFor(side, config, 'as-before')
    for (const field of config.fields)
      edit.change(fieldPath(field, config, 'fields'), masking(field, config.replacement))
    const mask = editing(side, edit)
    return (record) => {
      requireStructIn(side.slotOf(record), side.label)
      return mask(record)
    }
  },
})
