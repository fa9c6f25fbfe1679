/** A valid business message, with some fields of its `message` and of its envelope replaced. */
export function k2hbMessage(message: object = {}, envelope: object = {}): string {
  return JSON.stringify({
    traceId: 'trace',
    unitOfWorkId: null,
    '@type': 'V4',
    version: '',
    timestamp: '2024-03-02T00:00:00.000+0000',
    message: {
      '@type': 'MONGO_UPDATE',
      _id: { ref: 'r' },
      db: 'pay-roll',
      collection: 'item',
      _lastModifiedDateTime: '2024-03-01T10:15:30.123+0000',
      dbObject: 'Y2lwaGVy',
      encryption: { keyEncryptionKeyId: 'cloudhsm:1,2', initialisationVector: 'iv', encryptedEncryptionKey: 'key' },
      ...message,
    },
    ...envelope,
  })
}
