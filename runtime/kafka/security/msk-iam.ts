import { createHash, createHmac } from 'node:crypto'
import { FatalError, messageOf, RetriableError } from '../../../sdk/index.ts'
import type { Authenticator } from './index.ts'
import type { IamLogin } from './login.ts'
import { customMechanism, presentToken } from './mechanisms.ts'

interface AwsCredentials {
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken?: string | undefined
  readonly expiration?: Date | undefined
}

const SERVICE = 'kafka-cluster'
const ALGORITHM = 'AWS4-HMAC-SHA256'
const USER_AGENT = 'penstock'
const VALID_SECONDS = 900
const RENEW_BEFORE_MS = 5 * 60_000

/** Logs in to Amazon MSK with a signed request to connect, under its own mechanism or as a bearer token. */
export function iamAuthenticator({ mechanism, options }: IamLogin): Authenticator {
  let kept: AwsCredentials | undefined
  return () =>
    customMechanism(mechanism, async (say, broker) => {
      const region = regionOf(broker)
      if ((kept?.expiration?.getTime() ?? 0) < Date.now() + RENEW_BEFORE_MS) kept = undefined
      const credentials = (kept ??= await findCredentials(options, region))
      const host = mechanism === 'AWS_MSK_IAM' ? broker : `kafka.${region}.amazonaws.com`
      const query = signConnect(host, region, credentials, new Date())
      if (mechanism === 'OAUTHBEARER') {
        const url = `https://${host}/?${queryString({ ...query, 'User-Agent': USER_AGENT })}`
        return presentToken(say, Buffer.from(url).toString('base64url'))
      }
      const fields = Object.fromEntries(Object.entries(query).map(([name, value]) => [name.toLowerCase(), value]))
      return say(JSON.stringify({ version: '2020_10_22', host, 'user-agent': USER_AGENT, ...fields }))
    })
}

export function regionOf(broker: string, environment = process.env): string {
  const inName = /\.kafka(?:-serverless)?\.([a-z\d-]+)\.amazonaws\.com(?:\.cn)?$/.exec(broker.toLowerCase())?.[1]
  const region = inName ?? environment.AWS_REGION ?? environment.AWS_DEFAULT_REGION
  if (region) return region
  throw new FatalError(`The AWS region cannot be told from the broker's name ${broker}`, { hint: 'Set AWS_REGION.' })
}

/** AWS's usual chain: the environment, profiles, web identity, the container, the instance. */
async function findCredentials(options: IamLogin['options'], region: string): Promise<AwsCredentials> {
  const { fromNodeProviderChain, fromTemporaryCredentials } = await import('@aws-sdk/credential-providers')
  const { awsProfileName: profile, awsRoleArn: RoleArn, awsRoleExternalId: ExternalId } = options
  const clientConfig = { region: options.awsStsRegion ?? region }
  const own = fromNodeProviderChain({ clientConfig, ...(profile && { profile }) })
  try {
    if (!RoleArn) return await own()
    const { awsRoleAccessKeyId: accessKeyId, awsRoleSecretAccessKey: secretAccessKey } = options
    const masterCredentials = accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey } : own
    const params = { RoleArn, RoleSessionName: options.awsRoleSessionName ?? USER_AGENT, ExternalId }
    return await fromTemporaryCredentials({ masterCredentials, params, clientConfig })()
  } catch (error) {
    // The services that hand out credentials have outages too, and the chain does not tell those from absence.
    throw new RetriableError(`No AWS credentials for MSK: ${messageOf(error)}`)
  }
}

/** The query of a presigned GET, by Signature Version 4. */
function signConnect(host: string, region: string, credentials: AwsCredentials, now: Date): Record<string, string> {
  const time = now.toISOString().replace(/[-:]|\.\d+/g, '')
  const scope = [time.slice(0, 8), region, SERVICE, 'aws4_request']
  // In the order that signing requires.
  const query = {
    Action: `${SERVICE}:Connect`,
    'X-Amz-Algorithm': ALGORITHM,
    'X-Amz-Credential': [credentials.accessKeyId, ...scope].join('/'),
    'X-Amz-Date': time,
    'X-Amz-Expires': String(VALID_SECONDS),
    ...(credentials.sessionToken && { 'X-Amz-Security-Token': credentials.sessionToken }),
    'X-Amz-SignedHeaders': 'host',
  }
  const request = ['GET', '/', queryString(query), `host:${host}`, '', 'host', sha256('')].join('\n')
  const key = scope.reduce(hmac, Buffer.from(`AWS4${credentials.secretAccessKey}`))
  const signature = hmac(key, [ALGORITHM, time, scope.join('/'), sha256(request)].join('\n'))
  return { ...query, 'X-Amz-Signature': signature.toString('hex') }
}

function queryString(query: Record<string, string>): string {
  const escape = (text: string): string =>
    encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
  return Object.entries(query)
    .map(([name, value]) => `${name}=${escape(value)}`)
    .join('&')
}

function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex')
}

function hmac(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest()
}
