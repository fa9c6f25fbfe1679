import { readableJson, type Batch, type PlainRecord } from 'penstock/sdk'

/** The records of one request: a whole source transaction, or one record that is in none. */
export type Delivery = [PlainRecord, ...PlainRecord[]]

/** Holds one transaction in memory at a time, however large the batch is. */
export async function* deliveriesOf(batch: Batch<PlainRecord>): AsyncIterable<Delivery> {
  let delivery: Delivery | undefined
  for await (const chunk of batch.chunks()) {
    for (const record of chunk) {
      if (record.transaction && record.transaction === delivery?.[0].transaction) {
        delivery.push(record)
      } else {
        if (delivery) yield delivery
        delivery = [record]
      }
    }
  }
  if (delivery) yield delivery
}

/** The same whenever a delivery is sent again, so that the receiver can drop repeats. */
export function idempotencyKey([{ transaction, origin, offset }]: Delivery): string {
  return encodeURIComponent(transaction?.id ?? `${origin.topic}-${origin.partition}-${offset}`)
}

/** `readableJson` keeps every digit of 64-bit integers and decimals, which `JSON.stringify` cannot. */
export function bodyOf(delivery: Delivery): string {
  const records = delivery.map(({ topic, key, keySchema, value, valueSchema }) => {
    const fields = `"key":${readableJson(key, keySchema)},"value":${readableJson(value, valueSchema)}`
    return `{"topic":${JSON.stringify(topic)},${fields}}`
  })
  return `{"transaction":${JSON.stringify(delivery[0].transaction?.id ?? null)},"records":[${records.join(',')}]}`
}
