import { harmlessKeys, int, oneOf, prefixed, refusedKeys, secret, string, type ConfigOf } from '../../sdk/index.ts'
import { basicAuthorization, type ConfigProblem, type ConverterRole, type Setting } from '../../sdk/index.ts'
import { ConfluentRegistry } from './confluent.ts'
import { clientCredentials, credentialsInUrl, type Credentials } from './credentials.ts'
import type { FormatName } from './format.ts'
import { openTransport, type Transport } from './http.ts'
import { checkUrls, parseUrls, Servers } from './servers.ts'
import { required } from './settings.ts'

const WRITERS_KEYS = [
  'auto.register.schemas',
  'normalize.schemas',
  'propagate.schema.tags',
  'use.schema.id',
  'use.schema.guid',
  'id.compatibility.strict',
  'latest.compatibility.strict',
  'key.subject.name.strategy',
  'value.subject.name.strategy',
  'reference.subject.name.strategy',
  'key.schema.id.serializer',
  'value.schema.id.serializer',
  'schema.format',
  'schema.reflection',
  'scrub.invalid.names',
] as const

const CLIENTS_KEYS = [
  'max.schemas.per.subject',
  'schemas.cache.config',
  'latest.cache.',
  'missing.',
  'max.retries',
  'retries.',
  'http.connect.timeout.ms',
  'schema.registry.url.randomize',
  'use.apache.http.client',
  'bearer.auth.cache.expiry.buffer.seconds',
  'bearer.auth.scope.claim.name',
  'bearer.auth.sub.claim.name',
] as const

/** Java's client takes each of its keys with this prefix too. */
function optional(key: string, doc: string, kind: typeof string = string): Setting<string | null> {
  return kind({ default: null, doc, aliases: [`schema.registry.${key}`] })
}

export const confluentSettings = {
  'schema.registry.url': string({
    doc: "The registry's URL, with its path if it has one. Several, separated by commas, are tried in turn.",
    check: checkUrls,
  }),
  'basic.auth.credentials.source': oneOf(['URL', 'USER_INFO'], {
    default: null,
    aliases: ['schema.registry.basic.auth.credentials.source'],
    doc: 'Where the user and password come from. Unless it is set, `basic.auth.user.info` if given, or else the URL.',
  }),
  'basic.auth.user.info': optional('basic.auth.user.info', 'The user and password, as `user:password`.', secret),
  'bearer.auth.credentials.source': oneOf(['STATIC_TOKEN', 'OAUTHBEARER'], {
    default: null,
    aliases: ['schema.registry.bearer.auth.credentials.source'],
    doc: "Whether the bearer token is `bearer.auth.token`, or comes from OAuth's client credentials grant.",
  }),
  'bearer.auth.token': optional('bearer.auth.token', 'A fixed bearer token.', secret),
  'bearer.auth.issuer.endpoint.url': string({
    default: null,
    aliases: ['schema.registry.bearer.auth.issuer.endpoint.url'],
    doc: 'The URL that issues OAuth tokens.',
    check: checkUrls,
  }),
  'bearer.auth.client.id': optional('bearer.auth.client.id', 'The OAuth client.'),
  'bearer.auth.client.secret': optional('bearer.auth.client.secret', "The OAuth client's secret.", secret),
  'bearer.auth.scope': optional('bearer.auth.scope', 'The scope to ask a token for.'),
  'bearer.auth.logical.cluster': optional('bearer.auth.logical.cluster', "The registry's id in Confluent Cloud."),
  'bearer.auth.identity.pool.id': optional('bearer.auth.identity.pool.id', 'The identity pool in Confluent Cloud.'),
  'schema.registry.ssl.': prefixed({
    secret: true,
    doc: "Java's TLS properties, such as `truststore.location` and `keystore.location`. A store is JKS, PKCS12 or PEM.",
  }),
  'http.read.timeout.ms': int({
    default: 30_000,
    min: 1,
    importance: 'LOW',
    aliases: ['schema.registry.http.read.timeout.ms'],
    doc: 'How long one request to the registry may take.',
  }),
  'request.header.': prefixed({ secret: true, doc: 'Headers for each request to the registry.' }),
  ...refusedKeys(
    ['use.latest.version', 'use.latest.with.metadata'],
    'Remove the key. Each record is read by the schema that it was written with, and the sink follows the changes.',
    'false',
  ),
  ...refusedKeys(
    ['context.name.strategy'],
    'End schema.registry.url in /contexts/.NAME.',
    'io.confluent.kafka.serializers.context.NullContextNameStrategy',
  ),
  ...refusedKeys(
    ['key.schema.id.deserializer', 'value.schema.id.deserializer'],
    "A schema's id is read from the headers, or else from the start of the record.",
    'io.confluent.kafka.serializers.schema.id.DualSchemaIdDeserializer',
    'io.confluent.kafka.serializers.schema.id.PrefixSchemaIdDeserializer',
  ),
  ...refusedKeys(
    ['proxy.host', 'schema.registry.proxy.host'],
    'Give a schema.registry.url that the workers can reach.',
  ),
  ...harmlessKeys(WRITERS_KEYS, 'They say how records are written.'),
  ...harmlessKeys(CLIENTS_KEYS, "They tune Java's client. An outage of the registry is retried until it ends."),
  ...harmlessKeys(['rule.'], 'A schema with a rule that transforms on reading fails the task.'),
  ...harmlessKeys(['schemas.enable'], "It is JsonConverter's."),
}

type Config = ConfigOf<typeof confluentSettings>

const OAUTH_KEYS = ['bearer.auth.issuer.endpoint.url', 'bearer.auth.client.id', 'bearer.auth.client.secret'] as const

export function checkConfluentSettings(config: Config): ConfigProblem[] {
  const bearer = config['bearer.auth.credentials.source']
  if (bearer === 'OAUTHBEARER') return required(config, OAUTH_KEYS, 'for OAUTHBEARER')
  if (bearer === 'STATIC_TOKEN') return required(config, ['bearer.auth.token'], 'for STATIC_TOKEN')
  const isUserInfo = config['basic.auth.credentials.source'] === 'USER_INFO'
  return isUserInfo ? required(config, ['basic.auth.user.info'], 'for USER_INFO') : []
}

function credentialsOf(config: Config, transport: Transport): Credentials {
  const [tokenUrl, id, clientSecret] = OAUTH_KEYS.map((key) => config[key])
  if (config['bearer.auth.credentials.source'] === 'OAUTHBEARER' && tokenUrl && id && clientSecret) {
    const client = { tokenUrl: new URL(tokenUrl), id, secret: clientSecret, scope: config['bearer.auth.scope'] }
    return clientCredentials(client, transport)
  }
  const { 'bearer.auth.token': token, 'basic.auth.user.info': userInfo } = config
  if (token !== null) return () => `Bearer ${token}`
  if (userInfo === null || config['basic.auth.credentials.source'] === 'URL') return credentialsInUrl
  const [user = '', ...password] = userInfo.split(':')
  return () => basicAuthorization(user, password.join(':'))
}

export async function openConfluent(
  config: Config,
  format: FormatName,
  role: ConverterRole,
): Promise<ConfluentRegistry> {
  const transport = await openTransport(config['schema.registry.ssl.'], config['http.read.timeout.ms'])
  const { 'bearer.auth.logical.cluster': cluster, 'bearer.auth.identity.pool.id': pool } = config
  const servers = new Servers(parseUrls(config['schema.registry.url']), transport, credentialsOf(config, transport), {
    ...config['request.header.'],
    accept: 'application/vnd.schemaregistry.v1+json, application/json',
    ...(cluster && { 'target-sr-cluster': cluster }),
    ...(pool && { 'confluent-identity-pool-id': pool }),
  })
  return new ConfluentRegistry(servers, format, role)
}
