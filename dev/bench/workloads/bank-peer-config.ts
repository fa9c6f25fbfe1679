import { bankCourse } from '../bank-course.ts'
import { bankStream } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: "bank, with the peer's own config and `transaction.topic`",
  peerFrom: 'bank',
  prepare(lab, scale) {
    const stream = bankStream(scale, 'separate')
    return bankCourse(lab, stream, {
      configs: ({ peer }) => ({ penstock: { ...peer, 'transaction.topic': `${stream.prefix}.transaction` } }),
    })
  },
})
