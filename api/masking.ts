import { declaredSecretTest } from '../runtime/config/secret-keys.ts'
import type { PluginRegistry } from '../runtime/plugins/registry.ts'
import { HIDDEN } from '../runtime/worker/secrets.ts'
import type { RawConfig } from '../sdk/index.ts'
import { redactUrl } from '../sdk/config/redact-url.ts'

/** Catches the secrets of keys that no plugin here declares, such as those of a Java source connector. */
const SECRET_NAME =
  /passw|passphrase|pwd|secret|token|credential|jaas|authorization|user\.info|(api|access|account|private|store|sas)[._-]?key|keyfile/i

/** Makes the function that turns a config into what a read-only caller may see. */
export function configMasker(plugins: PluginRegistry): (config: RawConfig) => RawConfig {
  const isDeclared = declaredSecretTest(plugins)
  const isSecret = (key: string): boolean => SECRET_NAME.test(key) || isDeclared(key)
  return (config) =>
    Object.fromEntries(Object.entries(config).map(([key, value]) => [key, isSecret(key) ? HIDDEN : redactUrl(value)]))
}
