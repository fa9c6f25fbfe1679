import { createHash, createHmac } from 'node:crypto'
import { SignatureV4 } from '@smithy/signature-v4'
import { messageOf, RetriableError } from '../../../sdk/index.ts'
import type { AwsOptions } from '../options.ts'

export type Headers = Record<string, string>
export type Signer = (method: string, url: URL, headers: Headers, body: Buffer | undefined) => Promise<Headers>

type Source = string | ArrayBuffer | ArrayBufferView
type Provider = () => Promise<{ accessKeyId: string; secretAccessKey: string; expiration?: Date }>

const RENEW_BEFORE_MS = 5 * 60_000

function bytesOf(data: Source): string | Uint8Array {
  if (typeof data === 'string') return data
  return ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data)
}

class Sha256 {
  readonly #hash: { update(data: string | Uint8Array): unknown; digest(): Buffer }

  constructor(secret?: Source) {
    this.#hash = secret === undefined ? createHash('sha256') : createHmac('sha256', bytesOf(secret))
  }

  update(data: Source): void {
    this.#hash.update(bytesOf(data))
  }

  digest(): Promise<Uint8Array> {
    return Promise.resolve(this.#hash.digest())
  }
}

async function credentialProvider({ keys, role, region }: AwsOptions): Promise<Provider> {
  if (keys && !role) return () => Promise.resolve(keys)
  const { fromNodeProviderChain, fromTemporaryCredentials } = await import('@aws-sdk/credential-providers')
  const clientConfig = { region }
  const own = keys ?? fromNodeProviderChain({ clientConfig })
  if (!role) return own as Provider
  const params = {
    RoleArn: role.arn,
    RoleSessionName: role.sessionName ?? 'penstock',
    DurationSeconds: role.durationSeconds ?? undefined,
    ExternalId: role.externalId ?? undefined,
  }
  return fromTemporaryCredentials({ masterCredentials: own, params, clientConfig })
}

function renewing(provider: Provider): Provider {
  let kept: Awaited<ReturnType<Provider>> | undefined
  return async () => {
    if (kept && (kept.expiration?.getTime() ?? Infinity) > Date.now() + RENEW_BEFORE_MS) return kept
    try {
      return (kept = await provider())
    } catch (error) {
      // The services that hand out credentials have outages too, and the chain does not tell those from absence.
      throw new RetriableError(`No AWS credentials for the search server: ${messageOf(error)}`)
    }
  }
}

export async function awsSigner(options: AwsOptions): Promise<Signer> {
  const credentials = renewing(await credentialProvider(options))
  const signature = new SignatureV4({ region: options.region, service: options.service, credentials, sha256: Sha256 })
  return async (method, { protocol, hostname, host, pathname: path, searchParams }, headers, body) => {
    const query = Object.fromEntries(searchParams)
    return (await signature.sign({ method, protocol, hostname, path, query, body, headers: { ...headers, host } }))
      .headers
  }
}
