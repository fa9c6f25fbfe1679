import { messageOf, RetriableError } from '../faults.ts'

export interface AwsLogin {
  readonly region: string
  readonly service: string
  /** Without these, credentials come from AWS's usual places: variables, profiles, web identity, container, instance. */
  readonly keys: { readonly accessKeyId: string; readonly secretAccessKey: string } | null
  readonly profile?: string | undefined
  /** A role to assume with those credentials. */
  readonly role: {
    readonly arn: string
    readonly sessionName?: string | null | undefined
    readonly durationSeconds?: number | null
    readonly externalId?: string | null | undefined
  } | null
  /** Where roles are assumed, if that is not in `region`. */
  readonly stsRegion?: string | undefined
}

export interface AwsRequest {
  readonly method: string
  readonly url: URL
  readonly headers?: Readonly<Record<string, string>>
  readonly body?: Uint8Array | undefined
}

/** Signs by Signature Version 4. While it has no credentials, each method throws a `RetriableError`. */
export interface AwsSigner {
  /** The request's headers, with those of the signature. */
  signedHeaders(request: AwsRequest): Promise<Record<string, string>>
  /** The request's query, with the parameters of a signature that lasts this long. */
  signedQuery(request: AwsRequest, validSeconds: number): Promise<Record<string, string>>
}

type Provider = () => Promise<{ accessKeyId: string; secretAccessKey: string; expiration?: Date }>

const RENEW_BEFORE_MS = 5 * 60_000

async function credentialProvider({ keys, profile, role, region, stsRegion }: AwsLogin): Promise<Provider> {
  if (keys && !role) return () => Promise.resolve(keys)
  const { fromNodeProviderChain, fromTemporaryCredentials } = await import('@aws-sdk/credential-providers')
  const clientConfig = { region: stsRegion ?? region }
  const chain = fromNodeProviderChain({ clientConfig, ...(profile && { profile }) })
  if (!role) return chain
  const params = {
    RoleArn: role.arn,
    RoleSessionName: role.sessionName ?? 'penstock',
    DurationSeconds: role.durationSeconds ?? undefined,
    ExternalId: role.externalId ?? undefined,
  }
  return fromTemporaryCredentials({ masterCredentials: keys ?? chain, params, clientConfig })
}

/** Credentials with no expiry are found anew as often, so that keys which are replaced in a file are picked up. */
function renewingCredentials(login: AwsLogin): Provider {
  let kept: { credentials: Awaited<ReturnType<Provider>>; until: number } | undefined
  return async () => {
    if (kept && Date.now() < kept.until) return kept.credentials
    try {
      const credentials = await (await credentialProvider(login))()
      const { expiration } = credentials
      kept = { credentials, until: expiration ? expiration.getTime() - RENEW_BEFORE_MS : Date.now() + RENEW_BEFORE_MS }
      return credentials
    } catch (error) {
      // The services that hand out credentials have outages too, and the chain does not tell those from absence.
      throw new RetriableError(`No AWS credentials for ${login.service}: ${messageOf(error)}`)
    }
  }
}

/** AWS's packages are large, so they load only here. */
export async function awsSigner(login: AwsLogin): Promise<AwsSigner> {
  const [{ SignatureV4 }, { Hash }] = await Promise.all([import('@smithy/signature-v4'), import('@smithy/hash-node')])
  const { region, service } = login
  const credentials = renewingCredentials(login)
  const signature = new SignatureV4({ region, service, credentials, sha256: Hash.bind(null, 'sha256') })
  const unsigned = ({ method, url, headers, body }: AwsRequest): Parameters<typeof signature.presign>[0] => {
    const { protocol, hostname, host, pathname: path, searchParams } = url
    const query = Object.fromEntries(searchParams)
    return { method, protocol, hostname, path, query, body, headers: { ...headers, host } }
  }
  return {
    signedHeaders: async (request) => (await signature.sign(unsigned(request))).headers,
    signedQuery: async (request, expiresIn) =>
      (await signature.presign(unsigned(request), { expiresIn })).query as Record<string, string>,
  }
}
