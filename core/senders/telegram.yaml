title: Telegram
thirdParty: true
scheme:
  type: header
  signature: X-Telegram-Bot-Api-Secret-Token
deliveryId: /update_id
success: {status: 200}
