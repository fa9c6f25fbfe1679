import { ConfigError, keysUnder, type ConfigProblem, type RawConfig } from '../../sdk/index.ts'

export type Role = 'admin' | 'readonly'

export interface Credential {
  readonly role: Role
  readonly scheme: 'basic' | 'bearer'
  /** What the caller must present: `user:password`, or a token. */
  readonly proof: string
}

const PREFIX = 'rest.auth.'

/** Reads `rest.auth.<role>.user.<name>=<password>` and `rest.auth.<role>.token.<label>=<token>`. */
export function readCredentials(properties: RawConfig): Credential[] {
  const credentials: Credential[] = []
  const problems: ConfigProblem[] = []
  for (const [suffix, secret] of Object.entries(keysUnder(properties, PREFIX))) {
    const key = PREFIX + suffix
    const [, role, kind, name] = /^(admin|readonly)\.(user|token)\.([^:]+)$/.exec(suffix) ?? []
    if (name === undefined) {
      problems.push({ key, message: `${key} must have the form rest.auth.(admin|readonly).(user|token).NAME` })
    } else if (secret === '' || /^\$\{.*:.*\}$/.test(secret)) {
      problems.push({ key, message: `${key} is empty, or is a placeholder that no config provider resolved` })
    } else if (kind === 'user') credentials.push({ role: role as Role, scheme: 'basic', proof: `${name}:${secret}` })
    else credentials.push({ role: role as Role, scheme: 'bearer', proof: secret })
  }
  // Ignoring a Java extension that guarded the API would open it to everybody.
  const extensions = 'rest.extension.classes'
  if (credentials.length === 0 && /auth|security/i.test(properties[extensions] ?? '')) {
    const message = `${extensions} names a Java security extension, which cannot run here. Set rest.auth.admin.user.NAME=PASSWORD in its place, or remove it to leave the API open.`
    problems.push({ key: extensions, message })
  }
  if (problems.length > 0) throw new ConfigError(problems)
  return credentials
}
