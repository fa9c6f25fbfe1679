// Strimzi's config providers. They take the API's address from the environment, and assume none.
import { isIPv6 } from 'node:net'
import {
  defineConfig,
  defineConfigProvider,
  httpRequest,
  jsonMembers,
  messageOf,
  string,
  type ConfigProviderContext,
  type ConfigProviderDefinition,
} from '../sdk/index.ts'

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount'
const TIMEOUT_MS = 10_000
/** Kubernetes' names begin and end with a letter or a digit, so neither part can be `..`. */
const PATH = /^(?:([a-z\d](?:[a-z\d.-]*[a-z\d])?)\/)?([a-z\d](?:[a-z\d.-]*[a-z\d])?)$/
const ADVICE: Readonly<Record<number, string>> = {
  403: `. Grant the worker's service account "get" on it`,
  404: ', so it does not exist',
}

type Resource = 'secrets' | 'configmaps'

const config = defineConfig({
  separator: string({
    doc: 'What joins the values of the keys that match a pattern. By default a line end.',
    default: null,
  }),
})

/** Kubernetes sets the last two variables in every pod. The others have the names that Strimzi's client gives them. */
function apiUrl({ variables }: ConfigProviderContext): string {
  const { KUBERNETES_MASTER: url, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = variables
  if (url) return url.replace(/\/$/, '')
  if (host) return `https://${isIPv6(host) ? `[${host}]` : host}:${port}`
  throw new Error('The worker is in no Kubernetes pod, and KUBERNETES_MASTER is not set')
}

async function readData(
  resource: Resource,
  path: string,
  context: ConfigProviderContext,
): Promise<Record<string, string>> {
  const { variables, readText } = context
  const [, given, name] = PATH.exec(path) ?? []
  if (name === undefined) throw new Error('Its path must be NAMESPACE/NAME, or NAME for the namespace of the worker')
  const url = apiUrl(context)
  const namespace = given ?? variables.KUBERNETES_NAMESPACE ?? (await readText(`${SERVICE_ACCOUNT}/namespace`)).trim()
  // Read each time, since Kubernetes replaces the token.
  const token = await readText(variables.KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN ?? `${SERVICE_ACCOUNT}/token`)
  const ca = await readText(variables.KUBERNETES_CERTS_CA_FILE ?? `${SERVICE_ACCOUNT}/ca.crt`)
  try {
    const reply = await httpRequest(new URL(`${url}/api/v1/namespaces/${namespace}/${resource}/${name}`), {
      ca,
      headers: { authorization: `Bearer ${token.trim()}`, accept: 'application/json' },
      timeoutMs: TIMEOUT_MS,
      serverName: 'the API',
    })
    if (reply.status !== 200) throw new Error(`the API answered ${reply.status}${ADVICE[reply.status] ?? ''}`)
    const members = jsonMembers(reply)
    if (Object.keys(members).length === 0) throw new Error("the API's answer is not JSON")
    return (members.data ?? {}) as Record<string, string>
  } catch (error) {
    throw new Error(`Cannot read ${resource}/${name} in namespace ${namespace}: ${messageOf(error)}`, { cause: error })
  }
}

function provider(
  name: string,
  resource: Resource,
  decode: (stored: string) => string,
): ConfigProviderDefinition<{ separator: string | null }> {
  return defineConfigProvider({
    name: `io.strimzi.kafka.${name}`,
    doc: `Gives a key of one of Kubernetes' ${resource}, or all keys that match a pattern such as \`*.crt\`.`,
    config,
    create:
      ({ separator }, context) =>
      async (path, key) => {
        const { RE2JS } = await import('re2js')
        const glob = RE2JS.compile(
          key.replace(/[^\w[\]-]/g, (mark) => ({ '*': '.*', '?': '.' })[mark] ?? RE2JS.quote(mark)),
        )
        const matching = Object.entries(await readData(resource, path, context)).filter(([one]) => glob.matches(one))
        if (matching.length === 0) throw new Error(`${path} has no key ${key}`)
        const values = matching.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, stored]) => decode(stored))
        return values.join(separator ?? '\n')
      },
  })
}

export const secrets = provider('KubernetesSecretConfigProvider', 'secrets', (stored) =>
  Buffer.from(stored, 'base64').toString(),
)

export const configMaps = provider('KubernetesConfigMapConfigProvider', 'configmaps', String)
