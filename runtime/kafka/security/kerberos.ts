import { createHash } from 'node:crypto'
import { access, constants } from 'node:fs/promises'
import { FatalError, messageOf, RetriableError } from '../../../sdk/index.ts'
import type { Authenticator } from './index.ts'
import type { KerberosLogin } from './login.ts'
import { customMechanism } from './mechanisms.ts'

/** The parts of the `kerberos` package that we use. It is optional, so its own types may be absent. Tokens are base64. */
interface Library {
  readonly GSS_C_MUTUAL_FLAG: number
  readonly GSS_MECH_OID_KRB5: number
  initializeClient(service: string, options: { principal?: string; gssFlag: number; mechOID: number }): Promise<Context>
}

interface Context {
  readonly contextComplete: boolean
  step(challenge: string): Promise<string | null>
  unwrap(challenge: string): Promise<string>
  wrap(message: string): Promise<string>
}

const PACKAGE = 'kerberos' as string
/** RFC 4752: no security layer, hence no buffer size, and no identity to act as. */
const NO_SECURITY_LAYER = Buffer.from([1, 0, 0, 0]).toString('base64')
/** MIT's and Heimdal's words for a KDC that does not answer. */
const KDC_AWAY = /cannot contact any KDC|unable to reach any KDC|cannot resolve (network address|servers) for KDC/i

const { KRB5CCNAME, KRB5_CLIENT_KTNAME } = process.env
let lastStart: Promise<unknown> = Promise.resolve()

/** Logs in with GSSAPI (RFC 4752). The system's Kerberos library gets tickets from the keytab, and renews them. */
export async function kerberosAuthenticator(login: KerberosLogin): Promise<Authenticator> {
  const library = await loadLibrary()
  return () =>
    customMechanism('GSSAPI', async (say, host) => {
      const send = async (token: string | null): Promise<string> =>
        (await say(Buffer.from(token ?? '', 'base64'))).toString('base64')
      const checked = <Result>(step: Promise<Result>): Promise<Result> =>
        step.catch((error: unknown) => Promise.reject(refusal(`${login.serviceName}/${host}`, error)))
      const { context, token } = await checked(startInTurn(library, login, host))
      let challenge = await send(token)
      while (!context.contextComplete) challenge = await send(await checked(context.step(challenge)))
      await checked(context.unwrap(challenge))
      await send(await checked(context.wrap(NO_SECURITY_LAYER)))
    })
}

async function loadLibrary(): Promise<Library> {
  try {
    return ((await import(PACKAGE)) as { default: Library }).default
  } catch (error) {
    throw new FatalError(
      `GSSAPI needs the optional package "kerberos", which cannot be loaded: ${messageOf(error).split('\n')[0] ?? ''}`,
      {
        hint: 'Run `npm install kerberos@7` where Penstock is installed (with --global if Penstock is global), and install MIT Kerberos (libgssapi-krb5-2 on Debian).',
      },
    )
  }
}

/** The library takes a keytab and a ticket cache only from the environment, so logins get their credentials in turn. */
function startInTurn(
  library: Library,
  login: KerberosLogin,
  host: string,
): Promise<{ context: Context; token: string | null }> {
  const { serviceName, principal, keytab, ticketCache } = login
  const started = lastStart.then(async () => {
    if (keytab !== undefined) await access(keytab, constants.R_OK)
    // A cache for each keytab, so that nobody gets a principal's ticket without having its key.
    const ownCache = `MEMORY:penstock-${createHash('sha256')
      .update(JSON.stringify([principal, keytab]))
      .digest('hex')}`
    setVariable('KRB5_CLIENT_KTNAME', keytab ?? KRB5_CLIENT_KTNAME)
    setVariable('KRB5CCNAME', keytab === undefined ? (ticketCache ?? KRB5CCNAME) : ownCache)
    const options = {
      ...(principal && { principal }),
      gssFlag: library.GSS_C_MUTUAL_FLAG,
      mechOID: library.GSS_MECH_OID_KRB5,
    }
    const context = await library.initializeClient(`${serviceName}@${host}`, options)
    return { context, token: await context.step('') }
  })
  lastStart = started.catch(() => undefined)
  return started
}

function setVariable(name: string, value: string | undefined): void {
  if (value === undefined) Reflect.deleteProperty(process.env, name)
  else if (process.env[name] !== value) process.env[name] = value
}

function refusal(service: string, error: unknown): Error {
  const message = `Kerberos gives no ticket for ${service}: ${messageOf(error)}`
  if (KDC_AWAY.test(message)) return new RetriableError(message)
  return new FatalError(message, {
    hint: 'Check the principal and keytab in sasl.jaas.config, sasl.kerberos.service.name, and krb5.conf.',
  })
}
