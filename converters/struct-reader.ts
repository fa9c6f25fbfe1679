import type { Struct, Value } from '../sdk/index.ts'

export interface FieldReader<Input, Missing extends undefined> {
  readonly name: string
  /** Bytes that must come before the field, for an input that can take them. */
  readonly label?: Input extends { takeLabel(label: infer Label): boolean } ? Label : never
  readonly read: (input: Input) => Value | Missing
}

/** Written plainly, `__proto__` in an object literal would set the prototype. */
function propertyCode(name: string): string {
  return name === '__proto__' ? '["__proto__"]' : JSON.stringify(name)
}

/**
 * Compiles a function that reads fields in order into one object literal. Its structs share a hidden class and its calls
 * can be inlined, neither of which a loop allows. It gives `undefined` as soon as a label or a field does not match.
 */
export function compileStructReader<Input, Missing extends undefined = never>(
  fields: readonly FieldReader<Input, Missing>[],
): (input: Input) => Struct | Missing {
  const bindings = fields.map((_, at) => `const { label: label${at}, read: read${at} } = fields[${at}];`)
  const steps = fields.map(
    (field, at) =>
      (field.label ? `if (!input.takeLabel(label${at})) return;` : '') +
      `const value${at} = read${at}(input); if (value${at} === undefined) return;`,
  )
  const properties = fields.map((field, at) => `${propertyCode(field.name)}: value${at}`)
  const code = `${bindings.join('\n')}\nreturn (input) => {\n${steps.join('\n')}\nreturn { ${properties.join(', ')} } }`
  // eslint-disable-next-line @typescript-eslint/no-implied-eval -- Field names are the only outside text, and are quoted.
  const link = new Function('fields', code) as (all: typeof fields) => (input: Input) => Struct | Missing
  return link(fields)
}
