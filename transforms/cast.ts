import { defineConfig, LogicalName, type Schema } from '../sdk/index.ts'
import { valueCaster, type CastType } from './cast-value.ts'
import { computing, editing, type Edit } from './fields/edit.ts'
import { fieldPath } from './fields/path.ts'
import { structEditFor } from './fields/struct-edit.ts'
import { fieldLabel, identityOf, withDefault } from './fields/structs.ts'
import { fieldSyntax, itemList, javaFlag, nullToDefault, refuse } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

const TYPES: readonly CastType[] = ['int8', 'int16', 'int32', 'int64', 'float32', 'float64', 'boolean', 'string']
const LOGICAL_NAMES: readonly (string | undefined)[] = Object.values(LogicalName)

function readCast(item: string): { field: string | undefined; type: CastType } {
  const [typeName = '', field, ...rest] = item
    .split(':')
    .map((part) => part.trim())
    .reverse()
  if (rest.length > 0) refuse('spec', `${item} is not of the form field:type`)
  const type = TYPES.find((candidate) => candidate === typeName.toLowerCase())
  return { field, type: type ?? refuse('spec', `${typeName} is not one of ${TYPES.join(', ')}`) }
}

function castTo(type: CastType, label: string, keepsName: boolean, exactTimes: boolean): Edit {
  return {
    forSchema(from) {
      const apply = valueCaster(from, type, label, exactTimes)
      const identity = keepsName && !LOGICAL_NAMES.includes(from.name) ? identityOf(from) : {}
      const schema: Schema = { type, optional: from.optional, ...identity }
      const fallback = from.defaultValue ?? null
      return computing(withDefault(schema, fallback === null ? null : apply(fallback)), apply)
    },
    schemaless: valueCaster(null, type, label, exactTimes),
  }
}

export const cast = defineForKeyAndValue({
  name: 'Cast',
  doc: 'Casts fields, or the whole key or value, to a number, a boolean or text.',
  config: defineConfig({
    spec: itemList({
      doc: `Pairs of field:type, or one bare type for the whole. The types are ${TYPES.join(', ')}.`,
      mayRepeat: true,
    }),
    'exact.times': javaFlag(
      false,
      'Whether the text of a date before 2 January 1970 has its day. Java prints only its time.',
    ),
    ...nullToDefault,
    ...fieldSyntax,
  }),
  create(config, side) {
    const casts = config.spec.map(readCast)
    const whole = casts.find(({ field }) => field === undefined)
    if (whole && casts.length === 1) return editing(side, castTo(whole.type, side.label, true, config['exact.times']))
    const edit = structEditFor(side, config, 'as-before')
    for (const { field, type } of casts) {
      if (field === undefined) refuse('spec', 'A bare type casts the whole, so it must stand alone')
      edit.change(fieldPath(field, config, 'spec'), castTo(type, fieldLabel(field), false, config['exact.times']))
    }
    return editing(side, edit)
  },
})
