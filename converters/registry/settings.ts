import { boolean, type ConfigProblem, type Setting } from '../../sdk/index.ts'

export function flag(byDefault: boolean, doc: string): Setting<boolean> {
  return boolean({ default: byDefault, importance: 'LOW', doc })
}

/** A setting of Java's that changes what records read as, and that has no counterpart here. */
export function unsupported(doc: string): Setting<boolean> {
  const check = (isOn: boolean): string | undefined =>
    isOn ? `This is not supported. Remove the key. ${doc}` : undefined
  return boolean({ default: false, importance: 'LOW', doc: `Must be false. ${doc}`, check })
}

/** A problem for each of these keys that is not set. */
export function required<Key extends string>(
  config: Readonly<Record<NoInfer<Key>, unknown>>,
  keys: readonly Key[],
  reason: string,
): ConfigProblem[] {
  return keys.filter((key) => config[key] === null).map((key) => ({ key, message: `${key} is required ${reason}.` }))
}

export const sumTypesSetting = {
  'generalized.sum.type.support': flag(false, 'Whether unions and enums get the same names in every format.'),
}

export const singletonUnionsSetting = {
  'flatten.singleton.unions': flag(true, 'Whether a union of one type reads as that type.'),
}
