// A sink that writes nothing, and reports one table as equal and one as different.
import { defineConfig, defineSink } from 'penstock/sdk'

export default defineSink({
  name: 'VerifyingSink',
  config: defineConfig({}),
  open(_config, context) {
    const checked = { checkedAt: Date.now() - 3_600_000, problem: null }
    context.verified([
      { table: 'public.accounts', ...checked, equalAt: checked.checkedAt, differingRows: 0 },
      { table: 'public.orders', ...checked, equalAt: null, differingRows: 4 },
    ])
    return { write() {}, close() {} }
  },
})
