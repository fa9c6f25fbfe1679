import { boolean, int, list, secret, string } from '../../../sdk/index.ts'
import type { ConfigDefinition, ConfigOf, ConfigProblem, RawConfig, RetryPolicy } from '../../../sdk/index.ts'
import { withScheme } from '../http/access.ts'
import type { AwsLogin } from '../../../sdk/index.ts'
import type { Options } from '../options.ts'

/** One set of config keys for the one writer. */
export interface Dialect<Config> {
  readonly name: string
  readonly aliases?: readonly string[]
  readonly doc: string
  readonly standsInForJava: boolean
  readonly config: ConfigDefinition<Config>
  readonly impliedKeys?: (given: RawConfig) => RawConfig
  options(config: Config): Options
  retryPolicy(config: Config): RetryPolicy
}

function urlsProblem(urls: readonly string[]): string | undefined {
  const isSound = (url: string): boolean => URL.canParse(url) && /^https?:$/.test(new URL(url).protocol)
  return urls.length > 0 && urls.map(withScheme).every(isSound) ? undefined : 'Expected http or https URLs'
}

export const connectionSettings = {
  'connection.url': list({
    doc: 'The URLs of one or more nodes, which are used in turn. With no scheme it is `http`.',
    check: urlsProblem,
  }),
  'connection.username': string({ default: null, doc: 'The user for Basic authentication.' }),
  'connection.password': secret({ default: null, doc: "That user's password." }),
  'connection.compression': boolean({ default: false, doc: 'Whether requests are compressed with gzip.' }),
  'batch.size': int({ default: 2000, min: 1, doc: 'The most actions in one bulk request.' }),
  'max.in.flight.requests': int({ default: 5, min: 1, max: 1000, doc: 'How many bulk requests a task sends at once.' }),
}

export const awsSettings = {
  'aws.region': string({ default: null, doc: "Setting it signs each request with AWS's Signature Version 4." }),
  'aws.service.signing.name': string({ default: 'es', doc: 'The service to sign for: `es`, or `aoss` if serverless.' }),
  'aws.access_key_id': secret({ default: null, doc: "Without it, credentials come from AWS's usual places." }),
  'aws.secret_access_key': secret({ default: null, doc: 'The secret of that access key.' }),
  'aws.sts.role.arn': string({ default: null, doc: 'A role to assume.' }),
  'aws.sts.role.session.name': string({ default: null, importance: 'LOW', doc: "The name of that role's session." }),
  'aws.sts.role.session.duration': int({ default: null, min: 900, importance: 'LOW', doc: 'Its length in seconds.' }),
  'aws.sts.role.external.id': secret({ default: null, importance: 'LOW', doc: 'The external id that the role needs.' }),
}

export function awsOptions(config: ConfigOf<typeof awsSettings>): AwsLogin | null {
  const { 'aws.region': region, 'aws.sts.role.arn': arn } = config
  const { 'aws.access_key_id': accessKeyId, 'aws.secret_access_key': secretAccessKey } = config
  if (region === null) return null
  const session = {
    sessionName: config['aws.sts.role.session.name'],
    durationSeconds: config['aws.sts.role.session.duration'],
    externalId: config['aws.sts.role.external.id'],
  }
  return {
    region,
    service: config['aws.service.signing.name'],
    keys: accessKeyId !== null && secretAccessKey !== null ? { accessKeyId, secretAccessKey } : null,
    role: arn === null ? null : { arn, ...session },
  }
}

/** Puts back the `ssl.` of keys that were gathered under a prefix that ends in it. */
export function sslKeys(gathered: RawConfig): RawConfig {
  return Object.fromEntries(Object.entries(gathered).map(([key, value]) => [`ssl.${key}`, value]))
}

export type Rule = readonly [isBroken: boolean, key: string, message: string]

export function problemsOf(rules: readonly Rule[]): ConfigProblem[] {
  return rules.filter(([isBroken]) => isBroken).map(([, key, message]) => ({ key, message }))
}

export function bothOrNeither<Key extends string>(config: Record<Key, unknown>, one: Key, other: Key): Rule {
  const isBroken = (config[one] === null) !== (config[other] === null)
  return [isBroken, config[one] === null ? one : other, `Set both ${one} and ${other}, or neither.`]
}

export function awsRules(config: ConfigOf<typeof awsSettings>): Rule[] {
  const needsRegion = config['aws.access_key_id'] !== null || config['aws.sts.role.arn'] !== null
  return [
    bothOrNeither(config, 'aws.access_key_id', 'aws.secret_access_key'),
    [needsRegion && config['aws.region'] === null, 'aws.region', 'AWS credentials need aws.region.'],
  ]
}

export function isFabric(raw: RawConfig): boolean {
  return raw['transaction.format']?.trim().toLowerCase() === 'fabric'
}
