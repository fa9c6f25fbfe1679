import { quoted } from '../json/stringify.ts'
import { getField, type Struct, type Value } from '../value.ts'

export type FieldWriter = (value: Value, depth: number) => string

/** Anything else could be inherited. */
function isSafeToRead(name: string): boolean {
  return !(name in Object.prototype)
}

/**
 * Compiles a function that writes a struct's fields as a JSON object, an absent one as null. Each field then has its own
 * property load and call, which V8 can inline, and a loop's it cannot.
 */
export function compileStructJson(
  fields: readonly { readonly name: string; readonly write: FieldWriter }[],
): (struct: Struct, depth: number) => string {
  if (fields.length === 0) return () => '{}'
  const bindings = fields.map((_, at) => `const write${at} = fields[${at}].write;`)
  const steps = fields.map(({ name }, at) => {
    const label = JSON.stringify(`${at === 0 ? '{' : ','}${quoted(name)}:`)
    const value = isSafeToRead(name) ? `struct[${JSON.stringify(name)}]` : `getField(struct, ${JSON.stringify(name)})`
    return `text ${at === 0 ? '=' : '+='} ${label} + write${at}(${value} ?? null, depth);`
  })
  const code = `${bindings.join('\n')}\nreturn (struct, depth) => {\nlet ${steps.join('\n')}\nreturn text + '}' }`
  // oxlint-disable-next-line typescript/no-implied-eval -- Field names are the only outside text, and are quoted.
  const link = new Function('fields', 'getField', code) as (
    all: typeof fields,
    get: typeof getField,
  ) => (struct: Struct, depth: number) => string
  return link(fields, getField)
}
