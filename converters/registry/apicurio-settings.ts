import {
  basicAuthorization,
  boolean,
  harmlessKeys,
  oneOf,
  prefixed,
  secret,
  string,
  type ConfigProblem,
  type ConverterRole,
  type ConfigOf,
} from '../../sdk/index.ts'
import { ApicurioRegistry, ID_KINDS, type ApicurioFraming } from './apicurio.ts'
import { clientCredentials, credentialsInUrl, type Credentials } from './credentials.ts'
import { openTransport, type Transport } from './http.ts'
import { checkUrls, parseUrls, Servers } from './servers.ts'
import { required } from './settings.ts'

const TIMEOUT_MS = 30_000
const ID_HANDLER = /(?:^|\.)(?:Default|Legacy)(?:([48])Byte)?IdHandler$/

export const apicurioSettings = {
  'apicurio.registry.url': string({
    doc: "The registry's URL, ending in `/apis/registry/v2` or `/v3`, which decides the defaults of the framing.",
    check: checkUrls,
  }),
  'apicurio.registry.use-id': oneOf(ID_KINDS, {
    default: null,
    doc: 'Which id starts a record: by default `globalId` for v2 and `contentId` for v3.',
  }),
  'apicurio.registry.as-confluent': boolean({ default: false, doc: "Whether the id has 4 bytes, as Confluent's has." }),
  'apicurio.registry.id-handler': string({
    default: null,
    doc: "One of Apicurio's id handlers, which says whether the id has 4 bytes or 8: by default 8 for v2 and 4 for v3.",
    check: (name) => (ID_HANDLER.test(name) ? undefined : "Only Apicurio's own id handlers are supported"),
  }),
  'apicurio.registry.headers.enabled': boolean({
    default: true,
    doc: "Whether an id in a record's headers counts. A record with none there has its id at the start.",
  }),
  'apicurio.registry.avro.encoding': oneOf(['BINARY'], {
    default: 'BINARY',
    importance: 'LOW',
    doc: "Avro's encoding.",
  }),
  'apicurio.auth.username': string({ default: null, aliases: ['apicurio.registry.auth.username'], doc: 'The user.' }),
  'apicurio.auth.password': secret({
    default: null,
    aliases: ['apicurio.registry.auth.password'],
    doc: "The user's password.",
  }),
  'apicurio.auth.service.token.endpoint': string({
    default: null,
    aliases: ['apicurio.registry.auth.service.token.endpoint'],
    doc: 'The URL that issues OAuth tokens.',
    check: checkUrls,
  }),
  'apicurio.auth.client.id': string({
    default: null,
    aliases: ['apicurio.registry.auth.client.id'],
    doc: 'The OAuth client.',
  }),
  'apicurio.auth.client.secret': secret({
    default: null,
    aliases: ['apicurio.registry.auth.client.secret'],
    doc: "The OAuth client's secret.",
  }),
  'apicurio.auth.client.scope': string({
    default: null,
    aliases: ['apicurio.registry.auth.client.scope'],
    doc: 'The scope to ask a token for.',
  }),
  'apicurio.registry.request.ssl.': prefixed({
    secret: true,
    doc: "Java's TLS properties, such as `truststore.location` and `keystore.location`. A store is JKS, PKCS12 or PEM.",
  }),
  ...harmlessKeys(
    [
      'apicurio.registry.auto-register',
      'apicurio.registry.auto-register.',
      'apicurio.registry.find-latest',
      'apicurio.registry.artifact-resolver-strategy',
      'apicurio.registry.artifact.',
    ],
    'They say how records are written.',
  ),
  ...harmlessKeys(
    ['apicurio.registry.check-period-ms', 'apicurio.registry.retry-count', 'apicurio.registry.retry-backoff-ms'],
    "They tune Java's client.",
  ),
}

type Config = ConfigOf<typeof apicurioSettings>

const OAUTH_KEYS = [
  'apicurio.auth.service.token.endpoint',
  'apicurio.auth.client.id',
  'apicurio.auth.client.secret',
] as const

export function checkApicurioSettings(config: Config): ConfigProblem[] {
  return OAUTH_KEYS.some((key) => config[key] !== null) ? required(config, OAUTH_KEYS, 'for OAuth') : []
}

function credentialsOf(config: Config, transport: Transport): Credentials {
  const [tokenUrl, id, clientSecret] = OAUTH_KEYS.map((key) => config[key])
  if (tokenUrl && id && clientSecret) {
    const client = {
      tokenUrl: new URL(tokenUrl),
      id,
      secret: clientSecret,
      scope: config['apicurio.auth.client.scope'],
    }
    return clientCredentials(client, transport)
  }
  const { 'apicurio.auth.username': user, 'apicurio.auth.password': password } = config
  return user === null ? credentialsInUrl : () => basicAuthorization(user, password ?? '')
}

function framingOf(config: Config): ApicurioFraming {
  const isV3 = /\/v3\/*$/.test(config['apicurio.registry.url'])
  const handler = ID_HANDLER.exec(config['apicurio.registry.id-handler'] ?? '')
  const isShort = handler ? handler[1] === '4' : isV3 || config['apicurio.registry.as-confluent']
  return {
    apiVersion: isV3 ? 3 : 2,
    idKind: config['apicurio.registry.use-id'] ?? (isV3 ? 'contentId' : 'globalId'),
    idLength: isShort ? 4 : 8,
    readsHeaders: config['apicurio.registry.headers.enabled'],
  }
}

export async function openApicurio(config: Config, role: ConverterRole): Promise<ApicurioRegistry> {
  const transport = await openTransport(config['apicurio.registry.request.ssl.'], TIMEOUT_MS)
  const urls = parseUrls(config['apicurio.registry.url'])
  // Apicurio's client adds the API's path to a URL that has none.
  for (const url of urls) if (url.pathname === '/') url.pathname = '/apis/registry/v2'
  const servers = new Servers(urls, transport, credentialsOf(config, transport), { accept: '*/*' })
  return new ApicurioRegistry(servers, framingOf(config), role)
}
