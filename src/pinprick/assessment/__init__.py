"""`pinprick assess`: many experiments that share their answers, and one page about them all."""
