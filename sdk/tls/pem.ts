import { createPrivateKey, X509Certificate } from 'node:crypto'
import type { Store } from './store.ts'

const KEY_TYPES: Readonly<Record<string, 'pkcs1' | 'sec1'>> = { 'RSA PRIVATE KEY': 'pkcs1', 'EC PRIVATE KEY': 'sec1' }

/** Line breaks do not matter, since a properties file loses them. */
export function readPem(text: string): Store {
  const blocks = Array.from(
    text.matchAll(/-----BEGIN ([A-Z ]+)-----([^-]*)-----END /g),
    ([, label = '', body = '']) => ({
      label,
      der: Buffer.from(body.replaceAll('\\n', ''), 'base64'),
    }),
  )
  return {
    certificates: blocks.filter(({ label }) => label === 'CERTIFICATE').map(({ der }) => new X509Certificate(der)),
    privateKey(passphrase) {
      const block = blocks.find(({ label }) => label.endsWith('PRIVATE KEY'))
      if (!block) return undefined
      const type = KEY_TYPES[block.label] ?? 'pkcs8'
      try {
        return createPrivateKey({ key: block.der, format: 'der', type, passphrase: passphrase ?? '' })
      } catch (cause) {
        const encrypted = block.label.startsWith('ENCRYPTED')
        throw new Error(encrypted ? 'ssl.key.password does not open its key' : 'its key is damaged', { cause })
      }
    },
  }
}
