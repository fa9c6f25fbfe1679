import type { KeyObject, X509Certificate } from 'node:crypto'

/** What a key store or trust store holds, whatever its format. */
export interface Store {
  readonly certificates: readonly X509Certificate[]
  /** Decrypts the first private key. A trust store is never asked. */
  readonly privateKey: (password: string | undefined) => KeyObject | undefined
}
