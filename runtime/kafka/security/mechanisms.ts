import type { SaslExchange, SaslOptions } from '../protocol/kafkajs.ts'
import { WireWriter } from '../protocol/wire.ts'

/** Sends one SASL message, and gives the broker's answer. */
type Say = (message: string | Buffer) => Promise<Buffer>

/** A mechanism of our own. `converse` runs at each login, and again when the broker's session is about to end. */
export function customMechanism(
  mechanism: string,
  converse: (say: Say, host: string) => Promise<unknown>,
): SaslOptions {
  return {
    mechanism,
    authenticationProvider: ({ host, saslAuthenticate }) => ({
      async authenticate() {
        await converse((message) => exchange(saslAuthenticate, message), host)
      },
    }),
  }
}

function exchange(saslAuthenticate: SaslExchange, message: string | Buffer): Promise<Buffer> {
  return saslAuthenticate({
    request: { encode: () => Promise.resolve(new WireWriter().bytes(Buffer.from(message)).finish()) },
    response: { decode: (bytes) => Promise.resolve(bytes.subarray(4)), parse: (bytes) => Promise.resolve(bytes) },
  })
}

const SEPARATOR = '\x01'

/**
 * OAUTHBEARER, as in RFC 7628. A broker answers a bad token with a challenge, and gives its refusal only once that is
 * acknowledged. kafkajs's own version takes the challenge for success.
 */
export async function presentToken(say: Say, token: string, extensions: readonly string[] = []): Promise<void> {
  const challenge = await say(['n,,', `auth=Bearer ${token}`, ...extensions, SEPARATOR].join(SEPARATOR))
  if (challenge.length > 0) await say(SEPARATOR)
}
