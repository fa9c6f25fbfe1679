import { defineConfig, defineSink, faultKind, int, secret, string } from 'penstock/sdk'
import { deliveriesOf } from './deliveries.ts'
import { post } from './post.ts'

function checkUrl(text: string): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') return 'It must be an http or https URL'
  return url.username || url.password ? 'Give credentials in webhook.authorization' : undefined
}

const config = defineConfig({
  'webhook.url': string({ doc: 'Where requests are posted.', check: checkUrl }),
  'webhook.authorization': secret({
    doc: 'The Authorization header, such as `Bearer TOKEN`.',
    default: null,
    check: (text) => (/^[ -~]+$/.test(text) ? undefined : 'It must be one line of ASCII'),
  }),
  'webhook.timeout.ms': int({ doc: 'How long a request may take before it is sent again.', default: 30_000, min: 1 }),
})

export default defineSink({
  name: 'WebhookSink',
  doc: 'Posts one HTTP request for each source transaction, in commit order, at least once.',
  config,
  open(settings) {
    const endpoint = {
      url: settings['webhook.url'],
      authorization: settings['webhook.authorization'],
      timeoutMs: settings['webhook.timeout.ms'],
    }
    return {
      async write(batch, signal) {
        for await (const delivery of deliveriesOf(batch)) {
          try {
            await post(endpoint, delivery, signal)
          } catch (error) {
            if (faultKind(error) !== 'bad-record') throw error
            // Rejecting one record of a transaction rejects all of it.
            await batch.reject(delivery[0], error)
          }
        }
      },
      close() {},
    }
  },
})
