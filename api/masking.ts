import type { PluginRegistry } from '../runtime/plugins/registry.ts'
import { HIDDEN } from '../runtime/worker/secrets.ts'
import type { RawConfig, Setting } from '../sdk/index.ts'
import { redactUrl } from '../sdk/config/redact-url.ts'

/** Catches the secrets of keys that no plugin here declares, such as those of a Java source connector. */
const SECRET_NAME =
  /passw|passphrase|pwd|secret|token|credential|jaas|authorization|user\.info|(api|access|account|private|store|sas)[._-]?key|keyfile/i

/** Plugin keys stand under prefixes such as `transforms.x.`, so a declared name counts wherever it follows a dot. */
function declares(name: string, { isPrefix, aliases }: Setting, key: string): boolean {
  const dotted = `.${key}`
  return isPrefix ? dotted.includes(`.${name}`) : [name, ...aliases].some((each) => dotted.endsWith(`.${each}`))
}

/** Makes the function that turns a config into what a read-only caller may see. */
export function configMasker(plugins: PluginRegistry): (config: RawConfig) => RawConfig {
  const declared = plugins
    .all()
    .flatMap(({ definition }) => Object.entries(definition.config.settings))
    .filter(([, { type }]) => type === 'PASSWORD')
  const isSecret = (key: string): boolean =>
    SECRET_NAME.test(key) || declared.some(([name, setting]) => declares(name, setting, key))
  return (config) =>
    Object.fromEntries(Object.entries(config).map(([key, value]) => [key, isSecret(key) ? HIDDEN : redactUrl(value)]))
}
