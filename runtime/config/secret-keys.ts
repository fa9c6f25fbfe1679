import { unescape } from 'node:querystring'
import { passwordsIn } from '../../sdk/config/redact-url.ts'
import type { RawConfig, Setting } from '../../sdk/index.ts'
import type { PluginRegistry } from '../plugins/registry.ts'

/** Keys that no plugin declares, such as a Kafka client's, and whose whole value is a secret. */
const SECRET_KEY = /(password|passphrase|secret|token|(api|secret\.access)\.key)$/i
const USER_INFO_KEY = /user\.info$/i
const JAAS_SECRET = /(?:password|secret)\s*=\s*(["'])(.*?)\1/gi

/** Plugin keys stand under prefixes such as `transforms.x.`, so a declared name counts wherever it follows a dot. */
function declares(name: string, { isPrefix, aliases }: Setting, key: string): boolean {
  const dotted = `.${key}`
  return isPrefix ? dotted.includes(`.${name}`) : [name, ...aliases].some((each) => dotted.endsWith(`.${each}`))
}

/** Makes a test for the keys that some plugin declares to be secret. */
export function declaredSecretTest(plugins: PluginRegistry): (key: string) => boolean {
  const declared = plugins
    .all()
    .flatMap(({ definition }) => Object.entries(definition.config.settings))
    .filter(([, { type }]) => type === 'PASSWORD')
  return (key) => declared.some(([name, setting]) => declares(name, setting, key))
}

/** The secrets that stand in a config, as values of their own or inside URLs and login lines. */
export function secretsIn(config: RawConfig, plugins: PluginRegistry): string[] {
  const isDeclared = declaredSecretTest(plugins)
  return Object.entries(config).flatMap(([key, value]) => [
    ...(SECRET_KEY.test(key) || isDeclared(key) ? [value] : []),
    ...(USER_INFO_KEY.test(key) ? [value.slice(value.indexOf(':') + 1)] : []),
    ...[...value.matchAll(JAAS_SECRET)].map(([, , secret = '']) => secret),
    ...passwordsIn(value).flatMap((password) => [password, unescape(password)]),
  ])
}
