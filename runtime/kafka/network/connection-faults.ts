import { FatalError, messageOf, RetriableError } from '../../../sdk/index.ts'

const CHECK_PROTOCOL = 'If this goes on, check that security.protocol is right for this port'
const UNTRUSTED = /CERT|SIGNATURE|ISSUER|INVALID_CA|INVALID_PURPOSE|PATH_LENGTH/

/** We ended the connection ourselves, which says nothing about the broker. */
export class GivenUp extends RetriableError {}

/** A TLS handshake that one side refused is fatal; anything else that happens to a socket is an outage. */
export function socketFault(broker: string, error: NodeJS.ErrnoException, established: boolean): Error {
  const code = established ? '' : (error.code ?? '')
  const reason = (error as { reason?: string }).reason ?? messageOf(error)
  const refused = (hint: string): Error => new FatalError(`TLS with Kafka at ${broker} failed: ${reason}`, { hint })
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return refused(
      "Use a name that the broker's certificate lists, or set ssl.endpoint.identification.algorithm empty.",
    )
  }
  if (code.startsWith('ERR_SSL_') && !code.includes('UNEXPECTED_EOF')) {
    return refused('Check security.protocol and, if the broker asks for a client certificate, ssl.keystore.*.')
  }
  if (UNTRUSTED.test(code))
    return refused("Check that ssl.truststore.* holds the authority of the broker's certificate.")
  const advice = code === 'ECONNRESET' ? `. ${CHECK_PROTOCOL}` : ''
  return new RetriableError(`Kafka at ${broker} cannot be reached: ${reason}${advice}`)
}

/** A broker that expects SASL hangs up on the first request that needs it. */
export function closedByBroker(broker: string, hasServed: boolean): Error {
  return new RetriableError(`Kafka at ${broker} closed the connection${hasServed ? '' : `. ${CHECK_PROTOCOL}`}`)
}

const TLS_ALERT = 0x1503

/** For a reply whose first four bytes are no believable length. */
export function notKafka(broker: string, firstBytes: number): Error {
  return firstBytes >>> 16 === TLS_ALERT
    ? new FatalError(`Kafka at ${broker} expects TLS`, { hint: 'Set security.protocol to SSL or SASL_SSL.' })
    : new FatalError(`The server at ${broker} does not answer as a Kafka broker`, { hint: 'Check bootstrap.servers.' })
}

/** Recognises kafkajs's errors from the SASL exchange. */
export function refusedLogin(broker: string, error: unknown): Error | undefined {
  if (!(error instanceof Error)) return undefined
  const { type = '' } = error as { type?: string }
  if (error.name !== 'KafkaJSSASLAuthenticationError' && !type.includes('SASL')) return undefined
  return new FatalError(`Kafka at ${broker} refused the login: ${error.message}`, {
    hint: 'Check security.protocol, sasl.mechanism and the credentials in sasl.jaas.config.',
  })
}
