import { createPrivateKey, X509Certificate } from 'node:crypto'
import forge from 'node-forge'
import { messageOf } from '../faults.ts'
import type { Store } from './store.ts'

const { asn1, pkcs12, pki } = forge

/** Node's own reader takes neither a store without a key nor the ciphers of stores that Java 8 wrote. */
export function readPkcs12(file: Buffer, password: string | undefined): Store {
  const bags = open(file, password ?? '').safeContents.flatMap(({ safeBags }) => safeBags)
  // forge parses RSA keys and certificates, and leaves the others as ASN.1.
  const certificates = bags
    .filter(({ type }) => type === pki.oids.certBag)
    .map((bag) => new X509Certificate(der(bag.cert ? pki.certificateToAsn1(bag.cert) : bag.asn1)))
  const bag = bags.find(({ type }) => type === pki.oids.pkcs8ShroudedKeyBag || type === pki.oids.keyBag)
  const key = bag && der(bag.key ? pki.wrapRsaPrivateKey(pki.privateKeyToAsn1(bag.key)) : bag.asn1)
  return { certificates, privateKey: () => key && createPrivateKey({ key, format: 'der', type: 'pkcs8' }) }
}

function open(file: Buffer, password: string): forge.pkcs12.Pkcs12Pfx {
  try {
    return pkcs12.pkcs12FromAsn1(asn1.fromDer(file.toString('binary'), false), false, password)
  } catch (error) {
    const reason = /password/i.test(messageOf(error)) ? 'its password is wrong, or it is damaged' : messageOf(error)
    throw new Error(reason, { cause: error })
  }
}

function der(node: forge.asn1.Asn1): Buffer {
  return Buffer.from(asn1.toDer(node).getBytes(), 'binary')
}
