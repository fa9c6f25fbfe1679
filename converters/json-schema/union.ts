import { BadRecordError, Decimal, getField, isList, isStruct, LogicalName } from '../../sdk/index.ts'
import type { Schema, Value } from '../../sdk/index.ts'
import { countAbsentFields } from '../json/absent-fields.ts'
import { GENERAL_ENUM, GENERAL_UNION, unionValue } from '../registry/annotations.ts'
import { isUntyped } from '../registry/finite-schema.ts'
import type { Readable } from '../registry/format.ts'

export const JSON_NAMESPACE = 'io.confluent.connect.json'
const ONE_OF = `${JSON_NAMESPACE}.OneOf`

/** Whether a schema lists its symbols, and this value is not among them. */
function excludes({ parameters = {} }: Schema, json: Value | undefined): boolean {
  const prefix = [`${JSON_NAMESPACE}.Enum`, GENERAL_ENUM].find((key) => key in parameters)
  return prefix !== undefined && typeof json === 'string' && !(`${prefix}.${json}` in parameters)
}

/** How well a value suits a branch, from 0 for not at all. It looks one level deep, so that choosing takes linear time. */
function suitability(schema: Schema, json: Value): number {
  if (isUntyped(schema)) return 0.5
  const isNumber = typeof json === 'bigint' || typeof json === 'number' || json instanceof Decimal
  switch (schema.type) {
    case 'struct': {
      if (schema.name === ONE_OF || schema.parameters?.[GENERAL_UNION]) return 0.75
      if (!isStruct(json)) return 0
      const given = schema.fields.map((field) => ({ ...field, value: getField(json, field.name) }))
      const isRuledOut = given.some(({ schema, value }) =>
        value === undefined ? !schema.optional && schema.defaultValue === undefined : excludes(schema, value),
      )
      return isRuledOut ? 0 : 1 + given.filter(({ value }) => value !== undefined).length
    }
    case 'map':
      return isStruct(json) || isList(json) ? 1.5 : 0
    case 'array':
      return isList(json) ? 2 : 0
    case 'string':
      return typeof json === 'string' ? (excludes(schema, json) ? 1 : 2) : 0
    case 'bytes':
      return typeof json === 'string' || (isNumber && schema.name === LogicalName.decimal) ? 1 : 0
    case 'boolean':
      return typeof json === 'boolean' ? 1 : 0
    case 'float32':
    case 'float64':
      return isNumber ? 1 : 0
    default:
      return typeof json === 'bigint' && BigInt.asIntN(Number(schema.type.slice(3)), json) === json ? 2 : 0
  }
}

/** A struct with a field for each alternative. A value goes to the one that suits it best, and of equals to the first. */
export function unionType(
  branches: readonly Readable<Value>[],
  generalName: string | undefined,
  path: string,
): Readable<Value> {
  const prefix = generalName === undefined ? `${ONE_OF}.field.` : 'connect_union_field_'
  const fields = branches.map(({ schema }, at) => ({ name: `${prefix}${at}`, schema: { ...schema, optional: true } }))
  const names = fields.map((field) => field.name)
  const naming =
    generalName === undefined ? { name: ONE_OF } : { name: generalName, parameters: { [GENERAL_UNION]: generalName } }
  return {
    schema: { type: 'struct', optional: false, fields, ...naming },
    read: (json) => {
      const scores = branches.map((branch) => suitability(branch.schema, json))
      const best = scores.indexOf(Math.max(...scores))
      const branch = scores[best] === 0 ? undefined : branches[best]
      if (!branch) throw new BadRecordError(`${path} matches none of its schema's alternatives`)
      countAbsentFields(names.length - 1)
      return unionValue(names, `${prefix}${best}`, branch.read(json))
    },
  }
}
