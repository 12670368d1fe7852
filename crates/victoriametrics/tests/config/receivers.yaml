# Every way to notify that Alertmanager 0.25 has, in both kinds. The Secret `keys` has `token`, `url`, `cert` and `key`.

VMAlertmanagerConfig:
  route:
    receiver: all
    group_by: [alertname]
    group_wait: 0s
    group_interval: 1h30m
    repeat_interval: 1d
    matchers: ['{severity=~"warning|critical", note!="a,b"}']
    routes: [{mute_time_intervals: [nights], active_time_intervals: [nights], continue: true}]
  inhibit_rules: [{source_matchers: [a=b], target_matchers: [c!~d], equal: [e]}]
  time_intervals:
  - name: nights
    time_intervals:
    - {times: [{start_time: "00:00", end_time: "06:00"}], weekdays: ["monday:friday"], days_of_month: ["1:5"], months: [1], years: ["2030"], location: UTC}
  receivers:
  - name: all
    discord_configs: [{webhook_url_secret: &url {name: keys, key: url}, title: a, message: a, send_resolved: false}]
    email_configs:
    - to: a@example.test
      from: b@example.test
      hello: a
      smarthost: mail.invalid:25
      auth_username: a
      auth_identity: a
      auth_password: &token {name: keys, key: token}
      auth_secret: *token
      headers: {Subject: a}
      html: a
      text: a
      require_tls: false
      tls_config: &tls
        ca: {secret: {name: keys, key: cert}}
        cert: {configMap: {name: keys, key: cert}}
        keySecret: {name: keys, key: key}
        serverName: a
        insecureSkipVerify: true
    opsgenie_configs:
    - {api_key: *token, apiURL: "http://a.invalid", message: a, description: a, source: a, tags: a, note: a, priority: a, entity: a, actions: a, update_alerts: true, details: {a: b}, responders: [{name: a, type: team}]}
    pagerduty_configs:
    - {routing_key: *token, url: "http://a.invalid", client: a, client_url: a, description: a, severity: a, class: a, group: a, component: a, details: {a: b}, images: [{source: a, href: a, alt: a}], links: [{href: a, text: a}]}
    - {service_key: *token}
    pushover_configs:
    - {user_key: *token, token: *token, title: a, message: a, url: a, url_title: a, sound: a, priority: 1, retry: 1m, expire: 1h, html: true}
    slack_configs:
    - {api_url: *url, channel: a, username: a, color: a, title: a, title_link: a, pretext: a, text: a, footer: a, fallback: a, callback_id: a}
    - {api_url: *url, icon_emoji: a, icon_url: a, image_url: a, thumb_url: a, short_fields: true, link_names: true, mrkdwn_in: [a]}
    - api_url: *url
      fields: [{title: a, value: a, short: false}]
      actions: [{type: button, text: a, name: a, value: a, style: a, confirm: {text: a, title: a, ok_text: a, dismiss_text: a}}]
    sns_configs:
    - api_url: http://a.invalid
      topic_arn: a
      subject: a
      message: a
      attributes: {a: b}
      sigv4: {region: a, profile: a, role_arn: a, access_key_selector: *token, secret_key_selector: *token}
    telegram_configs:
    - {bot_token: *token, chat_id: -1001234567890, api_url: "http://a.invalid", message: a, parse_mode: HTML, disable_notifications: true, message_thread_id: 0}
    victorops_configs:
    - {api_key: *token, api_url: "http://a.invalid", routing_key: a, message_type: a, entity_display_name: a, state_message: a, monitoring_tool: a, custom_fields: {a: b}}
    webex_configs: [{api_url: "http://a.invalid", room_id: a, message: a, http_config: {authorization: {type: Bot, credentials: *token}}}]
    wechat_configs:
    - {api_secret: *token, api_url: "http://a.invalid", corp_id: a, agent_id: a, to_user: a, to_party: a, to_tag: a, message: a, message_type: text}
    webhook_configs:
    - {url: "http://a.invalid", max_alerts: 5, http_config: {basic_auth: {username: *token, password: *token}, tls_config: *tls, follow_redirects: false}}
    - url_secret: *url
      http_config: {bearer_token_secret: *token, proxyURL: "http://proxy.invalid", proxyFromEnvironment: false, proxyConnectHeader: {A/B: [*token]}}
    - url_secret: *url
      http_config:
        oauth2: {client_id: {secret: *token}, client_secret: *token, token_url: "http://a.invalid", scopes: [a], endpoint_params: {a: b}, tls_config: *tls}

AlertmanagerConfig:
  route:
    receiver: all
    groupBy: [alertname]
    groupWait: 1s
    matchers: [{name: a, value: 'b"\', matchType: "!="}]
    routes: [{muteTimeIntervals: [nights], matchers: [{name: a, value: b, regex: true}]}]
  inhibitRules: [{sourceMatch: [{name: a, value: b, matchType: "="}], targetMatch: [{name: c}], equal: [e]}]
  muteTimeIntervals:
  - {name: nights, timeIntervals: [{times: [{startTime: "00:00", endTime: "06:00"}], daysOfMonth: [{start: 1, end: 5}, {start: -1}]}]}
  receivers:
  - name: all
    discordConfigs: [{apiURL: *url}]
    emailConfigs: [{to: a, from: b, smarthost: "a:25", authPassword: *token, requireTLS: true, headers: [{key: Subject, value: a}], tlsConfig: *tls}]
    opsgenieConfigs: [{apiKey: *token, apiURL: "http://a.invalid", details: [{key: a, value: b}]}]
    pagerdutyConfigs: [{routingKey: *token, clientURL: a, source: a, pagerDutyImageConfigs: [{src: a}], pagerDutyLinkConfigs: [{href: a, alt: a}]}]
    pushoverConfigs: [{userKey: *token, token: *token, urlTitle: a, ttl: 1h}]
    slackConfigs: [{apiURL: *url, sendResolved: true, callbackId: a}]
    snsConfigs: [{topicARN: a, sigv4: {accessKey: *token, secretKey: *token, roleArn: a}}]
    telegramConfigs: [{botToken: *token, chatID: 1}]
    victoropsConfigs: [{apiKey: *token, routingKey: a, customFields: [{key: a, value: b}]}]
    webexConfigs: [{roomID: a, httpConfig: {bearerTokenSecret: *token}}]
    wechatConfigs: [{apiSecret: *token, corpID: a}]
    webhookConfigs:
    - urlSecret: *url
      httpConfig:
        enableHttp2: false
        proxyURL: http://proxy.invalid
        proxyUrl: http://proxy.invalid
        tlsConfig: {ca: {}, cert: {}, minVersion: TLS12, maxVersion: TLS13}
        oauth2: {clientId: {configMap: *token}, clientSecret: *token, tokenUrl: "http://a.invalid"}
