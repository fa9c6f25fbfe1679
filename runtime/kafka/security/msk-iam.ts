import { isIPv6 } from 'node:net'
import { awsSigner, FatalError, type AwsLogin, type AwsSigner } from '../../../sdk/index.ts'
import type { Authenticator } from './index.ts'
import type { IamLogin } from './login.ts'
import { customMechanism, presentToken } from './mechanisms.ts'

const SERVICE = 'kafka-cluster'
const USER_AGENT = 'penstock'
const VALID_SECONDS = 900

/** Logs in to Amazon MSK with a signed request to connect, under its own mechanism or as a bearer token. */
export function iamAuthenticator({ mechanism, options }: IamLogin): Authenticator {
  let signer: AwsSigner | undefined
  return () =>
    customMechanism(mechanism, async (say, broker) => {
      const region = regionOf(broker)
      signer ??= await awsSigner(awsLogin(options, region))
      const host = mechanism === 'AWS_MSK_IAM' ? broker : `kafka.${region}.amazonaws.com`
      const url = new URL(`https://${isIPv6(host) ? `[${host}]` : host}/?Action=${SERVICE}:Connect`)
      const query = await signer.signedQuery({ method: 'GET', url }, VALID_SECONDS)
      if (mechanism === 'OAUTHBEARER') {
        url.search = new URLSearchParams({ ...query, 'User-Agent': USER_AGENT }).toString()
        return presentToken(say, Buffer.from(url.href).toString('base64url'))
      }
      const fields = Object.fromEntries(Object.entries(query).map(([name, value]) => [name.toLowerCase(), value]))
      return say(JSON.stringify({ version: '2020_10_22', host: url.host, 'user-agent': USER_AGENT, ...fields }))
    })
}

export function regionOf(broker: string, environment = process.env): string {
  const inName = /\.kafka(?:-serverless)?\.([a-z\d-]+)\.amazonaws\.com(?:\.cn)?$/.exec(broker.toLowerCase())?.[1]
  const region = inName ?? environment.AWS_REGION ?? environment.AWS_DEFAULT_REGION
  if (region) return region
  throw new FatalError(`The AWS region cannot be told from the broker's name ${broker}`, { hint: 'Set AWS_REGION.' })
}

function awsLogin(options: IamLogin['options'], region: string): AwsLogin {
  const { awsRoleArn: arn, awsRoleAccessKeyId: accessKeyId, awsRoleSecretAccessKey: secretAccessKey } = options
  return {
    region,
    service: SERVICE,
    profile: options.awsProfileName,
    keys: arn && accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey } : null,
    role: arn ? { arn, sessionName: options.awsRoleSessionName, externalId: options.awsRoleExternalId } : null,
    stsRegion: options.awsStsRegion,
  }
}
