import { createHash, createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto'
import type { Store } from './store.ts'

export const JKS_MAGIC = Buffer.from('feedfeed', 'hex')

const DIGEST_BYTES = 20
const PRIVATE_KEY_ENTRY = 1
/** The format puts these words into its integrity check. */
const INTEGRITY_SALT = 'Mighty Aphrodite'

/** Java's own store format. As in Java, with no password its integrity goes unchecked. */
export function readJks(file: Buffer, password: string | undefined): Store {
  const body = file.subarray(0, -DIGEST_BYTES)
  if (password !== undefined && !sha1(utf16(password), INTEGRITY_SALT, body).equals(file.subarray(-DIGEST_BYTES))) {
    throw new Error('its password is wrong, or it is damaged')
  }
  const entries = readEntries(body)
  const protectedKey = entries.find(({ key }) => key)?.key
  return {
    certificates: entries.flatMap(({ chain }) => chain),
    privateKey: (keyPassword) => protectedKey && recoverKey(protectedKey, utf16(keyPassword ?? password ?? '')),
  }
}

function readEntries(body: Buffer): { key: Buffer | undefined; chain: X509Certificate[] }[] {
  let at = JKS_MAGIC.length
  const take = (length: number): Buffer => {
    if (length > body.length - at) throw new Error('it is cut short')
    return body.subarray(at, (at += length))
  }
  const number = (bytes: 2 | 4): number => take(bytes).readUIntBE(0, bytes)
  const list = <Item>(read: () => Item): Item[] => {
    const items: Item[] = []
    for (let left = number(4); left > 0; left--) items.push(read())
    return items
  }
  const namesCertificateTypes = number(4) >= 2
  const certificate = (): X509Certificate => {
    if (namesCertificateTypes) take(number(2))
    return new X509Certificate(take(number(4)))
  }
  return list(() => {
    const kind = number(4)
    take(number(2) + 8) // The alias, and when the entry was made.
    return kind === PRIVATE_KEY_ENTRY
      ? { key: take(number(4)), chain: list(certificate) }
      : { key: undefined, chain: [certificate()] }
  })
}

/** A key is stored as a salt, then itself XORed with a chain of digests, then a digest of itself. */
function recoverKey(encryptedKeyInfo: Buffer, password: Buffer): KeyObject {
  const fields = derElement(encryptedKeyInfo).content
  const sealed = derElement(derElement(fields).rest).content
  const key = Buffer.from(sealed.subarray(DIGEST_BYTES, -DIGEST_BYTES))
  let pad = sealed.subarray(0, DIGEST_BYTES)
  for (let at = 0; at < key.length; at++) {
    if (at % DIGEST_BYTES === 0) pad = sha1(password, pad)
    key[at] = key.readUInt8(at) ^ pad.readUInt8(at % DIGEST_BYTES)
  }
  if (!sha1(password, key).equals(sealed.subarray(-DIGEST_BYTES)))
    throw new Error('ssl.key.password does not open its key')
  return createPrivateKey({ key, format: 'der', type: 'pkcs8' })
}

function derElement(der: Buffer): { content: Buffer; rest: Buffer } {
  const first = der.readUInt8(1)
  const lengthBytes = first < 0x80 ? 0 : first - 0x80
  const start = 2 + lengthBytes
  const end = start + (lengthBytes === 0 ? first : der.readUIntBE(2, lengthBytes))
  return { content: der.subarray(start, end), rest: der.subarray(end) }
}

function utf16(password: string): Buffer {
  return Buffer.from(password, 'utf16le').swap16()
}

function sha1(...parts: (Buffer | string)[]): Buffer {
  return parts.reduce((hash, part) => hash.update(part), createHash('sha1')).digest()
}
