// What a Java worker is told through system properties, which here are worker properties of the same names.
import { ConfigError, messageOf, type RawConfig } from '../../sdk/index.ts'
import { ALLOWED_OAUTH_FILES, ALLOWED_OAUTH_URLS, jaasEntryFor } from '../kafka/index.ts'
import type { Properties } from './properties.ts'
import { readTextFile } from './text-file.ts'

const JAAS_FILE = 'java.security.auth.login.config'
const KRB5_FILE = 'java.security.krb5.conf'
const KEYS = [JAAS_FILE, KRB5_FILE, ALLOWED_OAUTH_FILES, ALLOWED_OAUTH_URLS]

/** Takes them from the `-D` options in `KAFKA_OPTS`, unless the worker's file sets them. */
export function withJavaOptions(properties: Properties, { KAFKA_OPTS = '' }: NodeJS.ProcessEnv): Properties {
  const options = Array.from(
    KAFKA_OPTS.matchAll(/(?<!\S)-D([\w.]+)=+(\S+)/g),
    ([, key = '', value = '']) => [key, value] as const,
  )
  const known = options.filter(([key]) => KEYS.includes(key))
  return {
    values: { ...Object.fromEntries(known), ...properties.values },
    origins: new Map([...known.map(([key]) => [key, 'KAFKA_OPTS'] as const), ...properties.origins]),
  }
}

/** Gives the JAAS file's entry to each of the worker's clients that logs in and has no `sasl.jaas.config`. */
export async function withLoginFiles(properties: RawConfig): Promise<RawConfig> {
  // Kerberos's library has one config for the process, as Java's has.
  if (properties[KRB5_FILE]) process.env.KRB5_CONFIG = properties[KRB5_FILE]
  const path = properties[JAAS_FILE]?.replace(/^file:(\/\/)?/, '')
  const wanting = ['', 'consumer.', 'producer.', 'admin.'].filter(
    (prefix) =>
      /^SASL/i.test(properties[`${prefix}security.protocol`] ?? '') && !properties[`${prefix}sasl.jaas.config`],
  )
  if (!path || wanting.length === 0) return properties
  try {
    const text = await readTextFile(path)
    const entries = wanting.map(
      (prefix) => [`${prefix}sasl.jaas.config`, jaasEntryFor(text, properties[`${prefix}sasl.mechanism`])] as const,
    )
    return { ...properties, ...Object.fromEntries(entries) }
  } catch (error) {
    throw new ConfigError([{ key: JAAS_FILE, message: `The JAAS file ${path} cannot be used. ${messageOf(error)}` }])
  }
}
