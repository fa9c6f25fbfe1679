// The relay plays MSK's login before a real broker, and checks signatures with AWS's own signer.
import { createHash, createHmac } from 'node:crypto'
import { SignatureV4 } from '@smithy/signature-v4'
import t, { type Test } from 'tap'
import { regionOf } from '../../../runtime/kafka/security/msk-iam.ts'
import { freePort, sharedKafka } from '../../support/services.ts'
import { startRelay, withLength } from './relay.ts'
import { connect, signal } from './support.ts'

const region = 'eu-west-2'
const credentials = { accessKeyId: 'AKIDTEST', secretAccessKey: 'aws-secret', sessionToken: 'a+b/c=(d)' }

// Credentials come from these variables alone, so that nothing looks for them elsewhere.
for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) Reflect.deleteProperty(process.env, name)
const nowhere = `${t.testdir()}/absent`
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: nowhere,
  AWS_SHARED_CREDENTIALS_FILE: nowhere,
  AWS_REGION: region,
  AWS_ACCESS_KEY_ID: credentials.accessKeyId,
  AWS_SESSION_TOKEN: credentials.sessionToken,
})

class Sha256 {
  readonly #hash
  constructor(key?) {
    this.#hash = key ? createHmac('sha256', key) : createHash('sha256')
  }
  update(data) {
    this.#hash.update(data)
  }
  async digest() {
    return this.#hash.digest()
  }
}

/** Whether `fields`, with names in lower case, are the query that AWS would sign for this host. */
async function isSigned(host: string, fields: Record<string, string>) {
  const signer = new SignatureV4({ service: 'kafka-cluster', region, credentials, sha256: Sha256 })
  const signingDate = new Date(fields['x-amz-date'].replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'))
  const request = { method: 'GET', protocol: 'https:', hostname: host, path: '/', headers: { host } }
  const unsigned = { ...request, query: { Action: 'kafka-cluster:Connect' } }
  const { query } = await signer.presign(unsigned, { signingDate, expiresIn: 900 })
  return Object.entries(query).every(([name, value]) => fields[name.toLowerCase()] === value)
}

async function startMsk(t: Test, mechanism: string, accepts: (message: string) => Promise<boolean>) {
  const [SASL_HANDSHAKE, SASL_AUTHENTICATE] = [17, 36]
  const port = await freePort()
  await startRelay(t, port, sharedKafka().port, {
    async onRequest({ apiKey, body }) {
      if (apiKey === SASL_HANDSHAKE) return Buffer.concat([Buffer.from([0, 0, 0, 0, 0, 1]), body])
      if (apiKey !== SASL_AUTHENTICATE) return undefined
      const errorCode = (await accepts(body.toString('utf8', 4))) ? 0 : 58
      return Buffer.concat([Buffer.from([0, errorCode, 255, 255]), withLength(), Buffer.alloc(8)])
    },
  })
  return {
    'bootstrap.servers': `127.0.0.1:${port}`,
    'security.protocol': 'SASL_PLAINTEXT',
    'sasl.mechanism': mechanism,
  }
}

t.test('AWS_MSK_IAM', async (t) => {
  const properties = {
    ...(await startMsk(t, 'AWS_MSK_IAM', async (message) => {
      const fields = JSON.parse(message)
      return fields.version === '2020_10_22' && fields.host === '127.0.0.1' && isSigned(fields.host, fields)
    })),
    'sasl.jaas.config': 'software.amazon.msk.auth.iam.IAMLoginModule required;',
    'sasl.client.callback.handler.class': 'software.amazon.msk.auth.iam.IAMClientCallbackHandler',
  }
  const hasty = connect(t, { ...properties, 'default.api.timeout.ms': '1' })
  await t.rejects(hasty.clusterId(signal), { name: 'RetriableError', message: /No AWS credentials/ })
  process.env.AWS_SECRET_ACCESS_KEY = 'another'
  await t.rejects(connect(t, properties).clusterId(signal), { name: 'FatalError', message: /refused the login/ })
  process.env.AWS_SECRET_ACCESS_KEY = credentials.secretAccessKey
  t.ok(await connect(t, properties).clusterId(signal))
})

t.test('IAM as a bearer token', async (t) => {
  process.env.AWS_SECRET_ACCESS_KEY = credentials.secretAccessKey
  const properties = await startMsk(t, 'OAUTHBEARER', async (message) => {
    const url = new URL(Buffer.from(/auth=Bearer ([\w-]+)/.exec(message)[1], 'base64url').toString())
    const fields = Object.fromEntries([...url.searchParams].map(([name, value]) => [name.toLowerCase(), value]))
    return url.host === `kafka.${region}.amazonaws.com` && isSigned(url.host, fields)
  })
  const handler = 'software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler'
  t.ok(await connect(t, { ...properties, 'sasl.login.callback.handler.class': handler }).clusterId(signal))
})

t.test("the region comes from the broker's name first", async (t) => {
  t.equal(regionOf('b-1.demo.abc123.c2.kafka.us-east-1.amazonaws.com'), 'us-east-1')
  t.equal(regionOf('boot-abc.c1.kafka-serverless.cn-north-1.amazonaws.com.cn'), 'cn-north-1')
  t.equal(regionOf('broker.example'), region)
  t.throws(() => regionOf('broker.example', {}), { hint: 'Set AWS_REGION.' })
})
