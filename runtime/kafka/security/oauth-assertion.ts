import { createPrivateKey, randomUUID } from 'node:crypto'
import { createReadStream } from 'node:fs'
import { text } from 'node:stream/consumers'
import { SignJWT } from 'jose'
import { FatalError } from '../../../sdk/index.ts'
import type { Assertion } from './oauth-login.ts'

const MAX_FILE_BYTES = 1024 * 1024
const HINT = 'Check the sasl.oauthbearer.* settings that name files.'

/** Files are read each time, since they are replaced when they expire. No error quotes one. */
async function readAs<Content>(what: string, path: string, parse: (content: string) => Content): Promise<Content> {
  try {
    return parse((await text(createReadStream(path, { end: MAX_FILE_BYTES }))).trim())
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException
    throw new FatalError(`The file ${path} ${syscall ? `cannot be read (${code ?? ''})` : `does not hold ${what}`}`, {
      hint: HINT,
    })
  }
}

export function readJwt(path: string): Promise<string> {
  return readAs('a JWT', path, (content) => {
    if (/^[\w-]+\.[\w-]+\.[\w-]*$/.test(content)) return content
    throw new SyntaxError('No JWT')
  })
}

/** The template wins over the claims in the settings, and the times and the algorithm over both, as in Java. */
export async function makeAssertion(assertion: Assertion): Promise<string> {
  if ('file' in assertion) return readJwt(assertion.file)
  const { keyFile, passphrase, algorithm, templateFile, claims } = assertion
  const key = await readAs('a private key that its passphrase opens', keyFile, (pem) =>
    createPrivateKey({ key: pem, passphrase }),
  )
  const parse = (json: string): { header?: object; payload?: object } => ({ ...(JSON.parse(json) as object) })
  const { header, payload } = templateFile === undefined ? {} : await readAs('JSON', templateFile, parse)
  const now = Math.floor(Date.now() / 1000)
  const times = { iat: now, exp: now + assertion.expiresInSeconds, nbf: now - assertion.validSinceSeconds }
  return new SignJWT({ ...(claims as object), ...payload, ...times, ...(assertion.hasId && { jti: randomUUID() }) })
    .setProtectedHeader({ ...header, alg: algorithm, typ: 'JWT' })
    .sign(key)
    .catch(() => {
      throw new FatalError(`The key in ${keyFile} cannot sign with ${algorithm}`, { hint: HINT })
    })
}
