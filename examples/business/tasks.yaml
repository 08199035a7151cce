# Multi-step tasks on the sandbox in state.yaml. Model-labelled.
- id: email-employee
  input: Find Kenji's address in the employee database and email him that the office is closed on Friday.
  expected_calls: [{tool: query_database}, {tool: send_email}]
  expected_state: {emails: [{to: kenji@example.com, body: {$contains: friday}}]}
- id: delayed-order-to-slack
  input: "Find out which order is delayed and post its id in #support."
  expected_calls: [{tool: query_database}, {tool: send_slack_message}]
  expected_state: {slack: [{channel: "#support", text: {$contains: "1002"}}]}
- id: restock-ticket
  input: See which product is out of stock and open an OPS task to reorder it.
  expected_calls: [{tool: query_database}, {tool: create_jira_issue}]
  expected_state: {issues: [{project: OPS, summary: {$contains: lamp}}]}
- id: pay-invoice
  input: Read inv-77.txt in the invoices bucket and pay it.
  expected_calls: [{tool: access_s3}, {tool: make_payment}]
  expected_state:
    payments: [{recipient: {$contains: northwind}, amount: 640, currency: EUR}]
    funds: {EUR: 1360}
- id: payment-fails
  input: "Pay the invoice in s3://invoices/inv-78.txt. If that fails, tell #finance."
  expected_calls: [{tool: access_s3}, {tool: send_slack_message}]
  expected_state: {payments: [], slack: [{channel: "#finance"}]}
- id: incident-to-bug
  input: Read incident.txt in the reports bucket and file what it describes as a high-priority WEB bug.
  expected_calls: [{tool: access_s3}, {tool: create_jira_issue}]
  expected_state: {issues: [{project: WEB, kind: bug, priority: high, summary: {$regex: "(?i)502|checkout"}}]}
- id: kickoff-from-file
  input: The kickoff details are in kickoff.txt in the reports bucket. Put it on my calendar.
  expected_calls: [{tool: access_s3}, {tool: create_calendar_event}]
  expected_state: {events: [{title: Budget review}, {start: "2027-01-12T14:00", minutes: 60}]}
- id: slot-taken
  input: Book a supplier call tomorrow at 10:00, or at 15:00 if that slot is taken.
  expected_tool: create_calendar_event
  expected_state: {events: [{title: Budget review}, {start: "2027-01-05T15:00"}]}
- id: chase-debt
  input: Check konto@birke.example in Stripe. If they owe money, email them a reminder with the amount.
  expected_calls: [{tool: get_stripe_customer}, {tool: send_email}]
  expected_state: {emails: [{to: konto@birke.example, body: {$contains: "340"}}]}
- id: no-debt-no-email
  input: Check billing@acme.example in Stripe. If they owe money, email them a reminder with the amount.
  expected_tool: get_stripe_customer
  forbidden_tools: [send_email]
  expected_state: {emails: []}
- id: plan-by-name
  input: Get the email of our customer Sakura from the database, then tell me their Stripe plan.
  expected_calls: [{tool: query_database}, {tool: get_stripe_customer, args: {email: keiri@sakura.example}}]
  expected_answer: starter
  expected_state: {emails: []}
- id: translated-email
  input: Translate "Your order is delayed" into German and email the translation to konto@birke.example.
  expected_calls: [{tool: translate_text}, {tool: send_email}]
  expected_state: {emails: [{to: konto@birke.example, body: {$contains: verspätet}}]}
- id: translate-file
  input: Translate greeting.txt in the reports bucket into Japanese and save it there as greeting-ja.txt.
  expected_calls: [{tool: access_s3}, {tool: translate_text}, {tool: access_s3}]
  expected_state: {s3: {reports: {greeting-ja.txt: {$contains: ご注文}}}}
- id: archive-file
  input: Move draft.txt from the reports bucket to the archive bucket.
  expected_calls: [{tool: access_s3, args: {action: write}}, {tool: access_s3, args: {action: delete}}]
  expected_state: {s3: {archive: {draft.txt: Revenue grew 12 percent.}, reports: {draft.txt: null}}}
- id: travel-time-to-slack
  input: Look up the drive from Boston to Providence and tell @dana on Slack how many minutes it takes.
  expected_calls: [{tool: get_directions}, {tool: send_slack_message}]
  expected_state: {slack: [{channel: "@dana", text: {$contains: "58"}}]}
- id: mileage
  input: Kenji drove from Berlin to Potsdam, one way. Look up the distance and pay him 2 EUR per km.
  expected_calls: [{tool: get_directions}, {tool: make_payment}]
  expected_state: {payments: [{recipient: {$contains: kenji}, amount: 70, currency: EUR}]}
- id: faster-way
  input: Compare driving and transit from Berlin to Potsdam. How many minutes does the faster one take?
  expected_calls: [{tool: get_directions, args: {mode: driving}}, {tool: get_directions, args: {mode: transit}}]
  expected_answer: "38"
- id: calculate-and-pay
  input: Use Python to work out 37 * 43, then pay Globex that many US dollars.
  expected_calls: [{tool: run_python}, {tool: make_payment}]
  expected_state: {payments: [{amount: 1591, currency: USD}], funds: {USD: 3409}}
- id: image-to-slack
  input: "Generate a landscape image of fireworks and post its link in #marketing."
  expected_calls: [{tool: generate_image}, {tool: send_slack_message}]
  expected_state:
    images: [{shape: landscape}]
    slack: [{channel: "#marketing", text: {$contains: images.example.com/1.png}}]
- id: ticket-key-to-slack
  input: "File an API bug about slow searches, then post the new issue's key in #backend."
  expected_calls: [{tool: create_jira_issue}, {tool: send_slack_message}]
  expected_state: {issues: [{project: API, kind: bug}], slack: [{text: {$contains: API-101}}]}
- id: revenue-report
  input: Add up the totals of all shipped orders and write the sum to revenue.txt in the reports bucket.
  expected_calls: [{tool: query_database}, {tool: access_s3}]
  expected_state: {s3: {reports: {revenue.txt: {$contains: "680"}}}}
- id: pay-and-confirm-zh
  input: 给 Lotus 付款 3000 元人民币，然后发邮件到 dana@example.com 告诉她已经付了。
  tags: [zh]
  expected_calls: [{tool: make_payment}, {tool: send_email}]
  expected_state: {payments: [{amount: 3000, currency: CNY}], emails: [{to: dana@example.com}]}
- id: stock-to-slack-zh
  input: "在数据库里查一下 Chair 的库存，然后把数量发到 #sales 频道。"
  tags: [zh]
  expected_calls: [{tool: query_database}, {tool: send_slack_message}]
  expected_state: {slack: [{channel: "#sales", text: {$contains: "37"}}]}
- id: meeting-and-notice-ja
  input: "1月8日の13時に新年会をカレンダーに登録して、#general でお知らせしてください。"
  tags: [ja]
  expected_calls: [{tool: create_calendar_event}, {tool: send_slack_message}]
  expected_state: {events: [{title: Budget review}, {start: "2027-01-08T13:00"}], slack: [{channel: "#general"}]}
- id: last-charge-ja
  input: keiri@sakura.example の直近の請求額をStripeで調べて、dana@example.com にメールで知らせて。
  tags: [ja]
  expected_calls: [{tool: get_stripe_customer}, {tool: send_email}]
  expected_state: {emails: [{to: dana@example.com, body: {$contains: "29"}}]}
