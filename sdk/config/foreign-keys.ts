// Keys of a replaced Java plugin that have no counterpart here. Declaring them tells them from slips of the pen.
import { prefixed, secret, string, type Setting } from './setting.ts'

const IS_SECRET = /secret|password|file$|api\.key/

function declare<Key extends string>(
  keys: readonly Key[],
  doc: string,
  check: (value: string) => string | undefined,
): Record<Key, Setting> {
  const settingOf = (key: string): Setting => {
    const builder = IS_SECRET.test(key) ? secret : string
    const plain = key.endsWith('.') ? prefixed({ doc }) : builder({ doc, default: null, check })
    return { ...plain, importance: 'LOW', isForeign: true }
  }
  return Object.fromEntries(keys.map((key) => [key, settingOf(key)])) as Record<Key, Setting>
}

/**
 * Keys that cannot change what is written. One that ends in a dot stands for all that start with it.
 *
 * @param reason A sentence that says why they cannot.
 */
export function harmlessKeys<const Key extends string>(keys: readonly Key[], reason: string): Record<Key, Setting> {
  return declare(keys, `No effect. ${reason}`, () => undefined)
}

/**
 * Keys that would change what is written, and are refused.
 *
 * @param instead A sentence that says what to use in their place.
 * @param accepted The values, in any letter case, that ask for what is done anyway.
 */
export function refusedKeys<const Key extends string>(
  keys: readonly Key[],
  instead: string,
  ...accepted: readonly string[]
): Record<Key, Setting> {
  const exceptions = accepted.map((value) => `\`${value}\``).join(' or ')
  const isAccepted = (value: string): boolean => accepted.some((one) => one.toLowerCase() === value.toLowerCase())
  const doc = `Refused${exceptions === '' ? '' : `, unless it is ${exceptions}`}. ${instead}`
  return declare(keys, doc, (value) => (isAccepted(value) ? undefined : `This is not supported. ${instead}`))
}
