import { perText } from '../per-text.ts'

type Builder = <Item>(fields: readonly { value(): Item }[]) => Record<string, Item>

const compiled = perText((properties): Builder => {
  // oxlint-disable-next-line typescript/no-implied-eval -- Field names are the only outside text, and are quoted.
  return new Function('fields', `return { ${properties} }`) as Builder
}, 1000)

/** Gives a function with one object literal. Its structs share a hidden class, which those that a loop fills do not. */
export function structBuilder(names: readonly string[]): Builder {
  // Written plainly, `__proto__` in an object literal would set the prototype.
  const propertyOf = (name: string): string => (name === '__proto__' ? '["__proto__"]' : JSON.stringify(name))
  return compiled(names.map((name, index) => `${propertyOf(name)}: fields[${index}].value()`).join(', '))
}
